"""Reads a benchmark's folder: each run, and which runs may be averaged."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from anne.benchmarking.cells import NEUTRAL, RUNS, Cell, is_finished, read_cells
from anne.runs.overlay import read_metrics
from anne.runtime.files import reading

# The sizes of the papers' data sets. The slack admits damaged files, and WebVision's is rounded.
FULL_SAMPLES = {
    "cifar10": 50_000,
    "cifar100": 50_000,
    "animal10n": 50_000,
    "webvision": 66_000,
    "clothing1m": 1_000_000,
}
_LEAST_SHARE = 0.99

FIGURES = (
    "last_accuracy",
    "last10_accuracy",
    "best_accuracy",
    "model_accuracy",
    "selection_precision",
    "selection_recall",
    "seconds",
)


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    settings: dict[str, Any]  # as it resolved them
    summary: dict[str, Any]
    history: list[dict[str, Any]]

    @property
    def precision(self) -> str:
        return str(self.summary.get("compute_precision", "not recorded"))

    def figure(self, name: str) -> float | None:
        """One of `FIGURES`, or another of the summary's. The epochs' are all the network's."""
        if name.startswith("selection_"):
            return self.history[-1].get(name.removeprefix("selection_"))
        if name == "model_accuracy":
            return self.summary.get("last_accuracy")
        if name.startswith("last_"):
            measure = name.removeprefix("last_")
            return self.summary.get(f"network_{measure}", self.summary.get(name))
        return self.summary.get(name)

    def curve(self) -> "pd.Series[float]":
        key = f"{self.summary.get('scored_on')}_accuracy"
        return pd.Series({record["epoch"]: record.get(key) for record in self.history}, dtype=float)


@dataclass(frozen=True, eq=False)
class Result:
    """The runs of a cell that are averaged: all, unless they recorded different conditions."""

    cell: Cell
    runs: list[FinishedRun] = field(default_factory=list)
    conditions: tuple[str, ...] = ()  # those that set these runs apart
    unfinished: int = 0

    def values(self, figure: str) -> "pd.Series[float]":
        return pd.Series([run.figure(figure) for run in self.runs], dtype=float).dropna()


def read_results(out: Path, asked: Iterable[Cell] = ()) -> list[Result]:
    """Those of every cell that has begun a run, and of the cells `asked` for in any case."""
    wanted = {cell.name: cell for cell in asked}
    cells = wanted | {cell.name: cell for cell in read_cells(out)}
    results: list[Result] = []
    for cell in sorted(cells.values(), key=lambda cell: cell.order):
        begun = [file.parent for file in (out / RUNS / cell.name).glob("seed-*/settings.json")]
        if begun or cell.name in wanted:
            runs = [_read_run(run) for run in begun if is_finished(run)]
            runs.sort(key=lambda run: run.settings["seed"])
            results += _split(cell, runs, len(begun) - len(runs))
    return results


def _read_run(folder: Path) -> FinishedRun:
    with reading(folder / "settings.json", "a run's settings"):
        settings = dict(json.loads((folder / "settings.json").read_bytes())["settings"])
    with reading(folder / "summary.json", "a run's summary"):
        summary = dict(json.loads((folder / "summary.json").read_bytes()))
    return FinishedRun(folder, settings, summary, read_metrics(folder))


def _split(cell: Cell, runs: list[FinishedRun], unfinished: int) -> Iterator[Result]:
    """Another machine may compute in another precision, and another release have other defaults."""
    if not runs:
        yield Result(cell, unfinished=unfinished)
        return
    recorded = [run.settings | {"precision": run.precision} for run in runs]
    shared = sorted(set.intersection(*map(set, recorded)) - set(NEUTRAL))
    varying = [key for key in shared if any(own[key] != recorded[0][key] for own in recorded)]
    groups = defaultdict(list)
    for run, own in zip(runs, recorded, strict=True):
        groups[(*(as_setting(key, own[key]) for key in varying), *_shortfall(cell, run))].append(
            run
        )
    for conditions, members in groups.items():
        yield Result(cell, members, conditions, unfinished)
        unfinished = 0


def _shortfall(cell: Cell, run: FinishedRun) -> list[str]:
    """A published figure is for the whole data set, which a download may have left incomplete."""
    full = FULL_SAMPLES.get(str(cell.recipe_data), 0) if cell.published else 0
    samples = run.summary["samples"]
    return [f"{samples:,} of {full:,} samples"] if samples < _LEAST_SHARE * full else []


def as_setting(key: str, value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return f"{key}={str(value).lower() if value is None or isinstance(value, bool) else value}"
