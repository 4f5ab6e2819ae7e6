"""Trains the runs that a folder lacks, and shares them with other processes."""

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import product
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from anne.benchmarking.grid import Job
from anne.errors import InputError
from anne.runtime.progress import say, warn
from anne.training.api import train


def run_grid(
    jobs: Sequence[Job],
    seeds: Sequence[int],
    out: Path,
    device: torch.device,
    progress: bool,
    after_run: Callable[[], object],
) -> Counter[str]:
    """Every cell's first seed comes before any second. Returns each cell's count of failures."""
    failures, held = Counter[str](), []
    for number, (seed, job) in enumerate(product(seeds, jobs), start=1):
        cell = job.cell
        folder = cell.run_folder(out, seed)
        if _is_finished(folder):
            continue
        cell.save(out)
        title = f"{cell.recipe + ': ' if cell.recipe else ''}{cell.method}, noise {cell.noise}"
        lock = FileLock(folder.with_name(f".{folder.name}.lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            held.append(folder)
            continue
        try:
            if _is_finished(folder):  # by another process, just now
                continue
            say(f"Run {number} of {len(seeds) * len(jobs)}, {title}, seed {seed}, in {folder}")
            data = {entry.name: getattr(job.sources, entry.name) for entry in fields(job.sources)}
            run = {"seed": seed, "device": device, "out": folder, "progress": progress}
            train(**data, **job.choices, **run, resume=True)
        except Exception as error:  # A user's method may raise anything.
            cause = error if isinstance(error, InputError) else traceback.format_exc()
            warn(f"{title}, seed {seed} failed: {cause}")
            failures[cell.name] += 1
            continue
        finally:
            lock.release()
        after_run()
    if left := sum(not _is_finished(folder) for folder in held):
        say(f"Runs left to other processes, which add them to the tables: {left}.")
    return failures


def _is_finished(run: Path) -> bool:
    return (run / "summary.json").exists()
