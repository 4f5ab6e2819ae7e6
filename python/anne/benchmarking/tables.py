"""The results as tables: for a reader, and as DataFrames."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from anne.benchmarking.layout import Entry, Layout
from anne.benchmarking.results import FIGURES, Result
from anne.errors import some

_EPOCHS = {"last": "Last", "last10": "Last ten", "best": "Best"}
_EMPTY = "not run"


@dataclass(frozen=True)
class Table:
    header: list[str]
    blocks: list[list[list[str]]]  # of rows, with a rule between blocks where the format has one
    caption: list[str]  # sentences


def results_table(layout: Layout) -> Table:
    if not layout.is_grid:
        return _by_recipe(layout)
    entries = layout.entries
    labels = _distinct(entry.label for entry in entries)
    noises = _distinct(entry.result.cell.noise for entry in entries)
    at = {(entry.label, entry.result.cell.noise): entry.result for entry in entries}
    counts = {len(result.runs) for result in at.values()} - {0}

    def cell(label: str, noise: str, epoch: str) -> str:
        if (result := at.get((label, noise))) is None:
            return _EMPTY
        count = f" ({len(result.runs)})" if result.runs and len(counts) > 1 else ""
        return _spread(result, f"{epoch}_accuracy", digits=1) + count

    blocks = [
        [[title, label, *(cell(label, noise, epoch) for noise in noises)] for label in labels]
        for epoch, title in _EPOCHS.items()
    ]
    seeds = "Seeds in each cell: " + (f"{min(counts)}." if len(counts) == 1 else "in brackets.")
    recipes = _listed("Recipes", (entry.result.cell.recipe for entry in entries))
    return Table(["Epoch", "Method", *noises], blocks, _caption(layout, [seeds]) + recipes)


def _by_recipe(layout: Layout) -> Table:
    rows = [
        _row(entry, measure)
        for entry in layout.entries
        for measure in _distinct(["accuracy", *_published_measures(entry.result)])
    ]
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    return Table(header, [[[row[title] for title in header] for row in rows]], _caption(layout, []))


def _published_measures(result: Result) -> list[str]:
    parts = (key.partition("_") for key in result.cell.published)
    return [measure for epoch, _, measure in parts if epoch in _EPOCHS]


def _row(entry: Entry, measure: str) -> dict[str, str]:
    result, cell = entry.result, entry.result.cell
    recipe = (cell.recipe or "") + f", {measure}" * (measure != "accuracy")
    row = {"Recipe": recipe, "Method": cell.method, "Noise": cell.noise}
    for epoch, title in _EPOCHS.items():
        row[title] = _spread(result, f"{epoch}_{measure}", digits=2)  # as some papers have
        row[f"{title}, published"] = str(cell.published.get(f"{epoch}_{measure}", ""))
    unfinished = f" (+{result.unfinished} unfinished)" if result.unfinished else ""
    return row | {"Seeds": f"{len(result.runs)}{unfinished}", "Changes": "; ".join(entry.marks)}


def _spread(result: Result, figure: str, digits: int) -> str:
    values = result.values(figure)
    if values.empty:
        return "not scored" if result.runs else "unfinished" if result.unfinished else _EMPTY
    deviation = f" ± {values.std():.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{deviation}"


def _caption(layout: Layout, seeds: list[str]) -> list[str]:
    runs = [run for entry in layout.entries for run in entry.result.runs]
    if not runs:
        return ["No run has finished."]
    split = scored_on(layout)
    sentences = [
        f"The network's accuracy in % on the {split} set, as mean ± sample deviation over seeds.",
        *seeds,
        "Last ten is the mean of the last ten epochs.",
        f"Best is the epoch picked on the {split} set itself, so it is optimistic.",
    ]
    if "holdout" in split:
        sentences.append("A holdout is scored against its noisy labels.")
    precisions = _distinct(run.precision for run in runs)
    shared = [mark for mark in layout.shared if not mark.startswith(("model=", "epochs="))]
    return [
        *sentences,
        *_listed("Precision", precisions),
        *(["results.csv says which ran in which."] if len(precisions) > 1 else []),
        *_listed("Network", (run.settings["model"] for run in runs)),
        *_listed("Epochs", (run.summary["epochs"] for run in runs)),
        *_listed("Training samples", (run.summary["samples"] for run in runs)),
        *([f"All runs: {'; '.join(shared)}."] if shared else []),
    ]


def scored_on(layout: Layout) -> str:
    splits = (run.summary.get("scored_on") for e in layout.entries for run in e.result.runs)
    return " or ".join(_distinct(filter(None, splits))) or "test"


def _listed(title: str, values: Iterable[Any]) -> list[str]:
    texts = _distinct(str(value) for value in values if value is not None)
    return [f"{title}: {some(texts)}."] if texts else []


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def results_frame(layout: Layout) -> pd.DataFrame:
    """A row for each result, with the mean and the deviation of each figure."""
    rows = []
    for entry in layout.entries:
        result = entry.result
        row = _about(entry) | {"seeds": len(result.runs), "unfinished": result.unfinished}
        for figure in FIGURES:
            values = result.values(figure)
            row |= {figure: values.mean(), f"{figure}_std": values.std()}
        row["compute_precision"] = result.runs[0].precision if result.runs else None
        rows.append(row | {f"published_{k}": v for k, v in result.cell.published.items()})
    return pd.DataFrame(rows).round(3)


def runs_frame(layout: Layout, out: Path) -> pd.DataFrame:
    """A row for each finished run."""
    recorded = ("model", "scored_on", "epochs", "samples")
    rows = [
        _about(entry)
        | {"seed": run.settings["seed"]}
        | {figure: run.figure(figure) for figure in FIGURES}
        | {key: run.summary.get(key) for key in recorded}
        | {"compute_precision": run.precision, "folder": run.folder.relative_to(out).as_posix()}
        for entry in layout.entries
        for run in entry.result.runs
    ]
    return pd.DataFrame(rows)


def _about(entry: Entry) -> dict[str, Any]:
    cell = entry.result.cell
    return {
        "method": cell.method,
        "noise": cell.noise,
        "recipe": cell.recipe,
        "changes": "; ".join(entry.changes),
        "data": cell.inputs["data"],
        "cell": cell.name,
    }
