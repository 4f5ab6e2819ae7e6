"""The tables and curves at the top of a benchmark's folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from anne.benchmarking.cells import Cell, read_cells
from anne.benchmarking.curves import draw_bands
from anne.benchmarking.layout import Layout, lay_out
from anne.benchmarking.markup import as_latex, as_markdown
from anne.benchmarking.results import read_results
from anne.benchmarking.tables import results_frame, results_table, runs_frame
from anne.data.tables.writing import write_table
from anne.errors import InputError
from anne.runtime.files import write_whole

_FILES = ("results.csv", "results.md", "results.tex", "runs.csv", "curves.png", "curves.pdf")


def check_folder(out: Path) -> None:
    """Refuses a folder in which a report would replace files of another origin."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out names the folder for the benchmark.")
    taken = [name for name in _FILES if (out / name).exists()]
    if taken and not read_cells(out):
        raise InputError(f"{out} holds {taken[0]}, and is no benchmark. Choose another --out.")


def report(out: Path, asked: Sequence[Cell]) -> Layout:
    """Rewrites the files from the runs in the folder, if any has finished."""
    if not read_cells(out):
        return _lay_out(out, asked)
    # Read under the lock too, or a slow process would write over a newer table.
    with FileLock(out / ".lock"):
        layout = _lay_out(out, asked)
        if any(entry.result.runs for entry in layout.entries):
            _write(out, layout)
    return layout


def _lay_out(out: Path, asked: Sequence[Cell]) -> Layout:
    if not (results := read_results(out, asked)):
        raise InputError(f"--out {out} holds no benchmark, and no DATA or --recipe is given.")
    return lay_out(results)


def _write(out: Path, layout: Layout) -> None:
    table, figure = results_table(layout), draw_bands(layout)
    writers: list[Callable[[Path], object]] = [
        lambda path: write_table(results_frame(layout), path),
        lambda path: path.write_text(as_markdown(table), encoding="utf-8"),
        lambda path: path.write_text(as_latex(table), encoding="utf-8"),
        lambda path: write_table(runs_frame(layout, out), path),
        figure.savefig,
        figure.savefig,
    ]
    for name, write in zip(_FILES, writers, strict=True):
        write_whole(out / name, write)
