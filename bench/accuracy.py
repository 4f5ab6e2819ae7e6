"""Measures the targets of docs/accuracy.md: ANNE, RankMatch and plain training, by default.

    python -m bench.accuracy --cifar10n DIR [--only ROW ...] [--seeds 0 1 2]

Finished runs are kept under --out and not repeated. The exit status is 1 if a target is missed.
"""

import argparse
import shutil
import sys
from statistics import fmean
from typing import NamedTuple

from anne.demo import run_demo
from bench.tasks import Task, cifar10n, command_line, fashion, figures, long_tail, print_table

METHODS = ("anne", "rankmatch")


class Target(NamedTuple):
    margin: float  # points over ce
    at_least: float = 0
    of_ce: str = "last"

    def __str__(self) -> str:
        rival = "`ce`'s best" if self.of_ce == "best" else "`ce`"
        margin = f" {'+' if self.margin > 0 else '−'} {abs(self.margin):g}" if self.margin else ""
        return f"{self.at_least:g}, " * bool(self.at_least) + rival + margin


class Row(NamedTuple):
    title: str
    task: Task
    targets: dict[str, Target | None]  # of each method that runs


ROWS = {
    "demo": Row("The demo: 1,400 digits, `sym:0.5`", lambda _: {}, {"anne": Target(10, 96)}),
    "fashion-true": Row(
        "5,000 of Fashion-MNIST, true labels",
        fashion(limit=5000),
        {"anne": Target(-1), "rankmatch": Target(-2)},
    ),
    "fashion-0.5": Row(
        "The same, `sym:0.5`",
        fashion(limit=5000, noise="sym:0.5"),
        {"anne": Target(0, 86), "rankmatch": Target(0)},
    ),
    "fashion-0.8": Row(
        "The same, `sym:0.8`",
        fashion(limit=5000, noise="sym:0.8"),
        {"anne": Target(6, 80), "rankmatch": Target(4)},
    ),
    "aggregate": Row(
        "CIFAR-10N embeddings, `aggregate`",
        cifar10n("aggregate", learner="network"),
        {"anne": Target(0), "rankmatch": Target(0)},
    ),
    "worst": Row(
        "The same, `worst`",
        cifar10n("worst", learner="network"),
        {"anne": Target(0, 94, "best"), "rankmatch": Target(0)},
    ),
    # Both test sets have equal classes, so their accuracy is the mean per-class accuracy.
    "tail": Row(
        "Embeddings in classes of 2,000 down to 20, `sym:0.2`",
        long_tail(cifar10n("clean", noise="sym:0.2", learner="network")),
        {"anne": Target(0), "rankmatch": None},
    ),
    "fashion-tail": Row(
        "Fashion-MNIST in the same classes, `sym:0.2`",
        long_tail(fashion(noise="sym:0.2", learner="network")),
        {"anne": Target(0)},
    ),
    "images": Row("CIFAR-10N images, `worst`", cifar10n("worst", images=True), {"anne": None}),
}


def measure(name: str, options: argparse.Namespace) -> tuple[list[str], bool]:
    """The row's cells, as means over the seeds, and whether it meets its targets."""
    row = ROWS[name]
    for seed in options.seeds if name == "demo" else ():  # which makes its own runs
        folder = options.out / f"{name}-seed{seed}"
        if not (folder / "anne" / "summary.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            run_demo(folder, seed)

    def accuracy(method: str, epoch: str = "last") -> float:
        runs = [figures(row.task, options, name, seed, method) for seed in options.seeds]
        return fmean(run[f"{epoch}_accuracy"] for run in runs)

    cells, all_met = [row.title, f"{accuracy('ce'):.1f} ({accuracy('ce', 'best'):.1f})"], True
    for method in METHODS:
        cells.append(f"{accuracy(method):.1f}" if method in row.targets else "")
        if target := row.targets.get(method):
            needed = max(target.at_least, accuracy("ce", target.of_ce) + target.margin)
            met = accuracy(method) >= needed
            all_met &= met
            cells.append(f"{target}" if met else f"{target}: MISSED")
        else:
            cells.append("")
    return cells, all_met


def main() -> int:
    parser = command_line(__doc__, [0], "runs/accuracy")
    usual = [name for name in ROWS if name != "images"]
    parser.add_argument("--only", nargs="+", choices=ROWS, default=usual)
    options = parser.parse_args()

    table, all_met = [], True
    for name in options.only:
        try:
            cells, met = measure(name, options)
        except FileNotFoundError as error:
            cells, met = [ROWS[name].title, f"not run: {error}", "", "", "", ""], True
        table.append(cells)
        all_met &= met
    print_table(
        ["Data", "`ce` (its best epoch)", "`anne`", "Target", "`rankmatch`", "Target"], table
    )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
