"""Wrong labels left against answers given, one panel for each set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.answers.person import BATCH, ROUNDS
from bench.answers.reviews import Reviews

_COLUMNS = 4
_OURS, _PEER, _GIVEN = "#1f5fbf", "#d9731a", "#777777"


def draw(results: Sequence[tuple[Reviews, list[float]]], path: Path) -> None:
    rows = len(results) // _COLUMNS + 1
    figure = Figure((11, 2.7 * rows), layout="constrained")
    panels = list(figure.subplots(rows, _COLUMNS, squeeze=False).flat)
    answers = BATCH * np.arange(ROUNDS + 1)
    for panel, (ours, peer) in zip(panels, results, strict=False):
        panel.axhline(ours.start, color=_GIVEN, linestyle=":", label="As given")
        panel.plot(answers, peer, "s--", color=_PEER, markersize=4, label="cleanlab")
        panel.plot(answers, ours.curves.mean(axis=0), "o-", color=_OURS, markersize=4, label="anne")
        spread = ours.curves.min(axis=0), ours.curves.max(axis=0)
        panel.fill_between(answers, *spread, color=_OURS, alpha=0.15, label="Range of spot checks")
        panel.set(title=ours.title.replace("`", ""), ylim=(0, None), xticks=answers)
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[len(results) :]:
        panel.set_axis_off()
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supxlabel("Answers given by a simulated person")
    figure.supylabel("Labels left wrong after taking the suggestions")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
