"""Measures the tables of docs/label-errors.md: `anne.find_label_errors` beside cleanlab.

    python -m bench.label_errors --cifar10n DIR [--only PART ...]

cleanlab gets 5-fold logistic regression on standardised features, with C chosen by held-out
log-loss, and then whichever of its filters and scores does best against the truth. The exit status
is 1 if a target is missed.
"""

import argparse
import gzip
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from numpy.typing import NDArray
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from anne import find_label_errors

Array = NDArray[Any]

FILTERS = (
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
    "low_self_confidence",
    "low_normalized_margin",
)
SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
# F1 and average precision on all 50,000 rows.
TARGETS = {"aggregate": (0.87, 0.945), "random1": (0.92, 0.98), "worst": (0.945, 0.99)}
# Each garment and the one that it most resembles.
LOOKALIKES = np.array([6, 1, 4, 3, 2, 7, 0, 9, 8, 5])


@dataclass(frozen=True)
class Case:
    title: str
    features: Array
    given: Array
    truth: Array
    # The least F1 and average precision. None sets no target; otherwise we must also be ahead.
    at_least: tuple[float, float] | None = None


def read_cifar10n(folder: Path) -> tuple[Array, pd.DataFrame]:
    names = pd.read_csv(folder / "train.csv")[["clean", *TARGETS]]
    numbers = {name: number for number, name in enumerate(sorted(set(names["clean"])))}
    return np.load(folder / "train.npy").astype(np.float32), names.map(numbers.__getitem__)


def cifar10n(
    title: str, pick: Callable[[Array], Array]
) -> Callable[[argparse.Namespace], Iterator[Case]]:
    def cases(options: argparse.Namespace) -> Iterator[Case]:
        features, labels = read_cifar10n(options.cifar10n)
        rows = pick(labels["clean"].to_numpy())
        truth = labels["clean"].to_numpy()[rows]
        for name in [*TARGETS, "clean"]:
            at_least = TARGETS.get(name, (0, 0)) if len(rows) == len(labels) else (0, 0)
            given = labels[name].to_numpy()[rows]
            yield Case(f"{title}, `{name}`", features[rows], given, truth, at_least)

    return cases


def long_tail(truth: Array) -> Array:
    """Classes from 2,500 rows down to 50."""
    share = 0.5 * 0.02 ** (truth / truth.max())
    return np.flatnonzero(np.random.default_rng(1).random(len(truth)) < share)


def with_noise(title: str, features: Array, truth: Array, partner: Array) -> Iterator[Case]:
    rng, classes = np.random.default_rng(1), truth.max() + 1
    draw, other = rng.random(len(truth)), (truth + rng.integers(1, classes, len(truth))) % classes
    for noise, given in {
        "10% random": np.where(draw < 0.1, other, truth),
        "30% random": np.where(draw < 0.3, other, truth),
        "20% to one class": np.where(draw < 0.2, partner[truth], truth),
        "clean": truth,
    }.items():
        yield Case(f"{title}, {noise}", features, given, truth)


def pixels(options: argparse.Namespace) -> Iterator[Case]:
    def read(name: str, header: int) -> Array:
        content = gzip.decompress((options.fashion / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 784).astype(np.float32)
    return with_noise(
        "Pixels", images[:6000], read("labels-idx1", 8)[:6000].astype(int), LOOKALIKES
    )


def text(options: argparse.Namespace) -> Iterator[Case]:
    """WordNet's definitions of nouns, in its ten largest topics."""
    entries = pd.DataFrame(
        re.findall(r"^\d+ (\d+) .*\| (.*)", (options.wordnet / "data.noun").read_text(), re.M),
        columns=["topic", "definition"],
    )
    largest = entries["topic"].value_counts().index[:10]
    entries = entries[entries["topic"].isin(largest)].sample(6000, random_state=1)
    words = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(entries["definition"])
    features = TruncatedSVD(256, random_state=0).fit_transform(words).astype(np.float32)
    truth = pd.factorize(entries["topic"])[0]
    return with_noise("TF-IDF", features, truth, np.roll(np.arange(10), 1))


def held_out_probs(features: Array, given: Array, c: float) -> Array:
    model = LogisticRegression(C=c, max_iter=1000)
    standard = StandardScaler().fit_transform(features)
    probs: Array = cross_val_predict(model, standard, given, cv=5, method="predict_proba")
    return probs


def best_probs(features: Array, given: Array) -> Array:
    """Walks up `C_GRID` until the held-out log-loss stops falling."""
    best = held_out_probs(features, given, C_GRID[0])
    for c in C_GRID[1:]:
        probs = held_out_probs(features, given, c)
        if log_loss(given, probs) >= log_loss(given, best):
            break
        best = probs
    return best


def calibration_error(error: Array, wrong: Array) -> float:
    """Over ten bins of equal width."""
    bins = np.minimum((error * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, error - wrong)).sum() / len(error))


def compare(case: Case) -> tuple[list[str], bool]:
    wrong = case.given != case.truth
    found = find_label_errors(case.features, case.given)
    error, flagged = found["error_probability"].to_numpy(), found["is_error"].to_numpy()
    with threadpool_limits(1):
        probs = best_probs(case.features, case.given)
    flags = [find_label_issues(case.given, probs, filter_by=by, n_jobs=1) for by in FILTERS]
    calibration = calibration_error(error, wrong)
    met = calibration < 0.03 and abs(error.mean() - wrong.mean()) <= 0.03
    if wrong.any():
        doubts = [-get_label_quality_scores(case.given, probs, method=name) for name in SCORES]
        theirs = (
            max(f1_score(wrong, flag) for flag in flags),
            max(average_precision_score(wrong, doubt) for doubt in doubts),
        )
        ours = f1_score(wrong, flagged), average_precision_score(wrong, error)
        results = [f"{f1:.3f} / {precision:.3f}" for f1, precision in (theirs, ours)]
        met &= bool((np.array(ours) >= np.maximum(theirs, case.at_least or 0)).all())
    else:
        results = [f"flags {min(map(np.mean, flags)):.1%}", f"flags {flagged.mean():.1%}"]
        met &= flagged.mean() < 0.02
    rates = [f"{wrong.mean():.1%}", f"{error.mean():.1%}"]
    return [case.title, *results, *rates, f"{calibration:.3f}"], met or case.at_least is None


def speed(options: argparse.Namespace) -> tuple[str, bool]:
    features, labels = read_cifar10n(options.cifar10n)
    given = labels["random1"].to_numpy()

    def seconds(work: Callable[[], object], threads: int | None = None) -> float:
        with threadpool_limits(threads):
            start = time.perf_counter()
            work()
            return time.perf_counter() - start

    def pipeline() -> None:
        find_label_issues(given, held_out_probs(features, given, 1e-3), n_jobs=1)

    ours = seconds(lambda: find_label_errors(features, given))
    # scikit-learn can be quicker on one thread, so it gets both chances.
    theirs = min(seconds(pipeline), seconds(pipeline, 1))
    report = f"50,000 rows: {ours:.1f} s, {ours / theirs:.2f} of cleanlab's {theirs:.1f} s"
    return report, ours <= theirs


def memory(_: argparse.Namespace) -> tuple[str, bool]:
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(many_classes)


def many_classes() -> tuple[str, bool]:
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


TABLES: dict[str, Callable[[argparse.Namespace], Iterator[Case]]] = {
    "full": cifar10n("50,000", lambda truth: np.arange(len(truth))),
    "small": cifar10n("3,000", lambda truth: np.arange(len(truth))[-3000:]),
    "uneven": cifar10n("Uneven", long_tail),
    "pixels": pixels,
    "text": text,
}
COSTS = {"speed": speed, "memory": memory}
HEADER = ["Data", "cleanlab", "anne", "Wrong", "Estimated", "Calibration error"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = [*TABLES, *COSTS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--cifar10n", type=Path, help="a folder with train.npy and train.csv")
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    options = parser.parse_args()
    if options.cifar10n is None and set(options.only) - {"pixels", "text", "memory"}:
        parser.error("only pixels, text and memory run without --cifar10n")

    all_met = True

    def show(line: str, met: bool = True) -> None:
        nonlocal all_met
        all_met &= met
        print(line if met else f"{line} MISSED", flush=True)

    if tables := [TABLES[name] for name in options.only if name in TABLES]:
        show(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for table in tables:
        for cells, met in map(compare, table(options)):
            show(f"| {' | '.join(cells)} |", met)
    for name in options.only:
        if name in COSTS:
            show(*COSTS[name](options))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
