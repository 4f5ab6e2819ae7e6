"""Measures the comparison of docs/accuracy.md: every method, on the same data and schedule.

    python -m bench.methods --cifar10n DIR [--full] [--seeds 0 1 2]

Finished runs are kept under --out and not repeated.
"""

import argparse
import sys
from statistics import fmean, stdev

from anne.methods.registry import METHODS
from bench.tasks import Task, cifar10n, command_line, fashion, figures, print_table

TASKS = {
    "fashion": fashion(noise="sym:0.5", limit=1500, epochs=12, tests=2000),
    "embeddings": cifar10n("worst", limit=3000, epochs=12, learner="network"),
}
FULL_TASKS = {
    "fashion-full": fashion(noise="sym:0.5", limit=5000),
    "embeddings-full": cifar10n("worst", learner="network"),
}


def measure(name: str, task: Task, method: str, options: argparse.Namespace) -> list[str]:
    """The last epoch's accuracy, precision and recall, as means over the seeds."""
    try:
        runs = [figures(task, options, name, seed, method) for seed in options.seeds]
    except FileNotFoundError as error:
        return [f"not run: {error}", "", ""]
    accuracies = [run["last_accuracy"] for run in runs]
    accuracy = f"{fmean(accuracies):.1f}" + (f" ± {stdev(accuracies):.1f}" if runs[1:] else "")
    if method == "ce":  # which selects every sample
        accuracy += f" (best {fmean(run['best_accuracy'] for run in runs):.1f})"
        for run in runs:
            run |= {"precision": 100 * (1 - run["wrong_labels"] / run["samples"]), "recall": 100}
    return [
        accuracy,
        *(f"{fmean(run[key] for run in runs):.1f}" for key in ("precision", "recall")),
    ]


def main() -> int:
    parser = command_line(__doc__, [0, 1, 2], "runs/methods")
    parser.add_argument(
        "--full",
        action="store_true",
        help="5,000 images and all the embeddings, on the default schedules: hours on a CPU",
    )
    options = parser.parse_args()
    tasks = FULL_TASKS if options.full else TASKS

    table = [[f"`{method}`"] for method in METHODS]
    for name, task in tasks.items():
        for cells, method in zip(table, METHODS, strict=True):
            cells += measure(name, task, method, options)
    titles = ("Fashion-MNIST", "Precision", "Recall", "Embeddings", "Precision", "Recall")
    print_table(["Method", *titles], table)
    return 0


if __name__ == "__main__":
    sys.exit(main())
