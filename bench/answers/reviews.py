"""Whole reviews of one set over several spot checks, and the table rows that sum them up."""

from dataclasses import dataclass

import numpy as np

from bench.answers.person import SPOT_CHECKS, Audited, review
from bench.label_errors.case import Array

SLIPS = 0.1
HEADER = (
    "Set",
    "Wrong at the start",
    "No answers",
    "200 answers (range)",
    "A tenth of them wrong",
    "cleanlab, 200 answers",
    "`errors_left` (true)",
    "After suggestions (true)",
)


@dataclass(frozen=True)
class Reviews:
    """Shares of all rows, with one row of each array for each spot check.

    Attributes:
        curves: Left wrong after taking the suggestions, before any answer and after each round.
        with_slips: The last of those where some answers are wrong.
        left: `errors_left` at the end, and what it estimates.
        left_after: The same for `errors_left_after_suggestions`.
    """

    title: str
    start: float
    curves: Array
    with_slips: Array
    left: Array
    left_after: Array

    def cells(self, peer: float | None) -> list[str]:
        last = 100 * self.curves[:, -1]
        return [
            self.title,
            f"{self.start:.1%}",
            f"{self.curves[0, 0]:.2%}",
            f"{last.mean():.2f}% ({last.min():.1f} to {last.max():.1f})",
            f"{self.with_slips.mean():.2%}",
            "" if peer is None else f"{peer:.2%}",
            *(
                "{:.1%} ({:.1%})".format(*pair.mean(axis=0))
                for pair in (self.left, self.left_after)
            ),
        ]


def play(audited: Audited) -> Reviews:
    truth, curves, with_slips, left, left_after = audited.case.truth, [], [], [], []
    for seed in range(SPOT_CHECKS):
        model = audited.model(seed)
        *_, last = results = list(review(model, truth))
        curves.append([audited.still_wrong(result).mean() for result in results])
        unchecked = ~last.frame["verified"].to_numpy()
        left.append([last.errors_left, audited.wrong[unchecked].sum()])
        left_after.append([last.errors_left_after_suggestions, audited.still_wrong(last).sum()])
        *_, last = review(model, truth, SLIPS, seed)
        with_slips.append(audited.still_wrong(last).mean())
    return Reviews(
        audited.case.title,
        float(audited.wrong.mean()),
        np.array(curves),
        np.array(with_slips),
        np.array(left) / len(truth),
        np.array(left_after) / len(truth),
    )
