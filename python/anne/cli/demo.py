"""`anne demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from anne.cli.train import describe_catch


def demo(
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to keep the picture and both runs. Default: runs/demo."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the split, noise and weights.")] = 0,
) -> None:
    """Scramble half the labels of some digits, and train through them. Needs no download."""
    if out is None:
        folders = (Path("runs", "demo" if n == 1 else f"demo-{n}") for n in count(1))
        out = next(folder for folder in folders if not folder.exists())
    print("Scrambling half the labels of scikit-learn's digits, then training twice.", flush=True)

    from anne.demo import PICTURE, run_demo

    runs = run_demo(out, seed)
    print("\nAccuracy on digits that neither has seen:")
    print(f"  ce (plain training)  {runs['ce'].summary['last_accuracy']:.1f}%")
    print(f"  anne                 {runs['anne'].summary['last_accuracy']:.1f}%")
    print(describe_catch(runs["anne"].summary))
    print(f"The curves and some corrected digits are in {out / PICTURE}.")
