"""The peak memory of training on a folder of JPEG files, and on ten times as many. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bench.feeding import Line

TARGET = 1.3
SIDE, DISTINCT, CLASSES = 256, 500, 10
FEATURE_BYTES = 128 * 4  # of small-cnn, for each sample
# A small network on small crops is quick, and has little memory of its own to hide growth behind.
# Cropping makes the smaller folder stream too.
TRAIN = (
    "--model small-cnn --epochs 1 --device cpu --set batch_size=128 --set workers=2"
    " --set image_size=16 --set crop_share=0.875"
)


class Peak(NamedTuple):
    """In bytes. Their sum is an upper bound, as the two need not fall at one moment."""

    main: int
    workers: int


def write_folder(folder: Path, count: int) -> None:
    """Most files are hard links, which a reader cannot tell from copies."""
    random = np.random.default_rng(0)
    looks = random.integers(0, 156, (CLASSES, 8, 8, 3), np.uint8)
    paths = [folder / f"class-{row % CLASSES}" / f"image-{row:07}.jpg" for row in range(count)]
    for row, path in enumerate(paths):
        if row < DISTINCT:
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = looks[row % CLASSES] + random.integers(0, 100, (8, 8, 3), np.uint8)
            Image.fromarray(pixels).resize((SIDE, SIDE)).save(path)
        else:
            path.hardlink_to(paths[row % DISTINCT])


def peak_of(command: list[str]) -> Peak:
    """The command's resident peak, and the most that its children held besides, when sampled."""
    main = workers = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            # Not its rusage, which starts from the size of the process that forked it.
            main = max(main, _bytes(process.pid, "status", "VmHWM"))
            held = [_bytes(pid, "smaps_rollup", "Private_") for pid in _descendants(process.pid)]
            workers = max(workers, sum(held))
            time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Peak(main, workers)


def _descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):  # It may just have ended.
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from _descendants(child)


def _bytes(pid: int, file: str, prefix: str) -> int:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
        return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(prefix))
    return 0


def train_on(count: int) -> Peak:
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "images"), Path(scratch, "run")
        write_folder(folder, count)
        arguments = [os.fspath(folder), "--out", os.fspath(out), *TRAIN.split()]
        return peak_of([sys.executable, "-m", "anne", "train", *arguments])


def measure(count: int = 10_000) -> Iterator[Line]:
    if sys.platform != "linux":
        yield Line("Memory", "not measured: it needs Linux", "")
        return
    totals = []
    for files in (count, 10 * count):
        peak, features = train_on(files), files * FEATURE_BYTES
        totals.append(sum(peak) - features)
        parts = (
            f"{peak.main / 1e6:.0f} MB, plus {peak.workers / 1e6:.0f} in workers, "
            f"less {features / 1e6:.0f} of features"
        )
        yield Line(f"Memory, {files:,} files", parts, f"{totals[-1] / 1e6:.0f} MB")
    ratio = totals[1] / totals[0]
    yield Line("Memory, ten times the files", "", f"{ratio:.2f}×", f"≤ {TARGET}×", ratio <= TARGET)
