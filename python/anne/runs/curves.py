"""The curves of one run or of several."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

Histories = Mapping[str, Sequence[Mapping[str, Any]]]
Panels = dict[str, dict[str, str]]

# A panel's title, and the metrics that it shows with the word for each in the legend.
OVERVIEW: Panels = {
    "Accuracy, %": {"test_accuracy": "test", "holdout_accuracy": "holdout"},
    "Training loss": {"loss": ""},
    "Samples": {"clean": "selected", "relabelled": "relabelled"},
    "Selection against the true labels, %": {"precision": "precision", "recall": "recall"},
}
PANELS: Panels = OVERVIEW | {
    "Mean number of voters, k": {"mean_k": ""},
    "Confidence threshold, τ": {"threshold": ""},
    "High-confidence set, samples": {"high_clean": "selected", "high_samples": "all"},
    "High-confidence set, %": {"high_precision": "precision", "high_recall": "recall"},
    "Low-confidence set, samples": {"low_clean": "selected", "low_samples": "all"},
    "Low-confidence set, %": {"low_precision": "precision", "low_recall": "recall"},
}
_STYLES = ("-", "--", ":", "-.")
_MOST_COLUMNS = 5
_RUNS_IN_A_ROW = 4  # of the legend


def draw_curves(histories: Histories) -> Figure:
    rows, columns = _grid(len(_logged(PANELS, histories)))
    height = 3.2 * rows + 0.3 * math.ceil(len(histories) / _RUNS_IN_A_ROW)
    figure = Figure(figsize=(4 * columns, height), dpi=120, layout="constrained")
    plot_curves(figure, histories, PANELS)
    return figure


def plot_curves(figure: FigureBase, histories: Histories, panels: Panels = OVERVIEW) -> None:
    """Those of the panels for which something was logged, with a colour for each named run."""
    panels = _logged(panels, histories)
    count = len(histories)
    palette = colormaps["tab10"] if count <= 10 else colormaps["turbo"].resampled(count)
    colours = {name: palette(number) for number, name in enumerate(histories)}
    for place, (title, metrics) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(*_grid(len(panels)), place, title=title, xlabel="Epoch")
        _plot_panel(axes, metrics, histories, colours)
    legend = figure.legend(
        [Line2D([], [], color=colour) for colour in colours.values()],
        [""] * count,
        loc="outside upper center",
        ncols=min(count, _RUNS_IN_A_ROW),
        frameon=False,
    )
    # Set afterwards, as a legend hides a name that starts with _ and reads $ as mathematics.
    for text, name in zip(legend.get_texts(), histories, strict=True):
        text.set(text=name, parse_math=False)


def _plot_panel(
    axes: Axes, metrics: dict[str, str], histories: Histories, colours: dict[str, Any]
) -> None:
    for key, style in zip(metrics, _STYLES, strict=False):
        for name, history in histories.items():
            points = [(r["epoch"], r[key]) for r in history if r.get(key) is not None]
            if points:
                marker = "o" if len(points) < 10 else ""
                axes.plot(*zip(*points, strict=True), ls=style, color=colours[name], marker=marker)
    if any(metrics.values()):
        samples = [Line2D([], [], color="grey", ls=style) for style in _STYLES[: len(metrics)]]
        axes.legend(samples, list(metrics.values()), frameon=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, nbins=6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _logged(panels: Panels, histories: Histories) -> Panels:
    records = [record for history in histories.values() for record in history]
    logged = {key for record in records for key, value in record.items() if value is not None}
    shown = {
        title: {key: word for key, word in metrics.items() if key in logged}
        for title, metrics in panels.items()
    }
    return {title: metrics for title, metrics in shown.items() if metrics}


def _grid(panels: int) -> tuple[int, int]:
    rows = math.ceil(panels / _MOST_COLUMNS)
    return rows, math.ceil(panels / rows)
