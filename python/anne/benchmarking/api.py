"""`anne.benchmark`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from anne.benchmarking.cells import read_cells
from anne.benchmarking.grid import make_grid
from anne.benchmarking.running import run_grid
from anne.data.loading import Sources
from anne.data.tables.writing import write_table
from anne.runtime.files import write_whole
from anne.runtime.launch import join
from anne.runtime.progress import say, showing


def benchmark(
    data: Any = None,
    *,
    out: str | os.PathLike[str],
    methods: Sequence[str] = (),
    noise: Sequence[str | None] = (),
    recipes: Sequence[str] = (),
    seeds: int = 3,
    labels: Any = None,
    label_column: str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    true_label_column: str | None = None,
    ignore_column: str | Sequence[str] | None = None,
    test: Any = None,
    test_labels: Any = None,
    encoder: str | os.PathLike[str] | None = None,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Trains every combination of recipe, method, noise and seed."""
    folder = Path(out).expanduser()
    sources = Sources(
        data,
        labels,
        label_column=label_column,
        id_column=id_column,
        text_column=text_column,
        true_label_column=true_label_column,
        ignore_column=ignore_column,
        test=test,
        test_labels=test_labels,
        encoder=encoder,
    )
    _, where = join(device)
    jobs = make_grid(sources, recipes, methods, noise, settings, where.type, folder)
    with showing(progress):
        failures = run_grid(jobs, range(seeds), folder, where, progress, lambda: _report(folder))
        results = _report(folder)
        say(results.to_string(index=False))
    return results.assign(failed=results["cell"].map(failures))


def _report(out: Path) -> pd.DataFrame:
    rows = []
    with FileLock(out / ".lock"):
        for cell in read_cells(out):
            files = cell.run_folder(out, 0).parent.glob("seed-*/summary.json")
            scores = pd.Series([json.loads(f.read_bytes()).get("last_accuracy") for f in files])
            row = {"cell": cell.name, "method": cell.method, "noise": cell.noise}
            rows.append(row | {"seeds": len(scores), "last": scores.mean(), "std": scores.std()})
        results = pd.DataFrame(rows)
        write_whole(out / "results.csv", lambda path: write_table(results, path))
    return results
