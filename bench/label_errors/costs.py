"""Time beside cleanlab, and memory with thousands of classes. Each gives a line and a verdict."""

import multiprocessing
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from anne import find_label_errors
from bench.label_errors.peer import one_model_pipeline
from bench.label_errors.real import read


def speed(data: Path) -> tuple[str, bool]:
    """In CPU seconds, which other work on the machine hardly changes."""
    features, labels = read(data / "cifar10n", ["random1"])
    given = labels["random1"].to_numpy()

    def seconds(work: Callable[..., object]) -> float:
        start = time.process_time()
        work(features, given)
        return time.process_time() - start

    with threadpool_limits(1):
        runs = [(seconds(find_label_errors), seconds(one_model_pipeline)) for _ in range(3)]
    ours, theirs = np.min(runs, axis=0)
    return f"50,000 rows: {ours:.1f} CPU seconds, against cleanlab's {theirs:.1f}", ours <= theirs


def memory(_: Path) -> tuple[str, bool]:
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(_many_classes)


def _many_classes() -> tuple[str, bool]:
    rng, rows, classes = np.random.default_rng(1), 200_000, 5000
    truth = rng.integers(classes, size=rows)
    features = rng.standard_normal((rows, 384), np.float32)
    features += 0.35 * rng.standard_normal((classes, 384), np.float32)[truth]
    given = np.where(rng.random(rows) < 0.2, rng.integers(classes, size=rows), truth)
    start = time.process_time()
    f1 = f1_score(given != truth, find_label_errors(features, given)["is_error"])
    seconds = time.process_time() - start
    # Unlike getrusage, this leaves out the parent's peak.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    peak = int(kilobytes) * 1024 / 1e9
    report = f"200,000 rows of 5,000 classes: {peak:.1f} GB, {seconds:.0f} CPU seconds, F1 {f1:.3f}"
    return report, peak < 4
