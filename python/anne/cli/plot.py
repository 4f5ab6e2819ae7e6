"""`anne plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from anne.cli.options import option


def plot(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, finished or not.")],
    out: Annotated[Path, option("FILE", "The picture: .png, .pdf or .svg.")],
) -> None:
    """Overlay the curves of runs: accuracy, the selection, and each confidence set."""
    from anne.runs.overlay import plot_runs

    plot_runs([run.expanduser() for run in runs], out.expanduser())
    print(f"Wrote {out}.")
