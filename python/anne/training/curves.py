"""The curves of one run or of several."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

Histories = Mapping[str, Sequence[Mapping[str, Any]]]

# A panel's title, and the metrics that it shows with the word for each in the legend.
_PANELS = {
    "Accuracy, %": {"test_accuracy": "test", "holdout_accuracy": "holdout"},
    "Training loss": {"loss": ""},
    "Samples": {"clean": "selected", "relabelled": "relabelled"},
    "Selection against the true labels, %": {"precision": "precision", "recall": "recall"},
}


def draw_curves(histories: Histories) -> Figure:
    figure = Figure(figsize=(4 * len(_panels_for(histories)), 3.4), dpi=120, layout="constrained")
    plot_curves(figure, histories)
    return figure


def plot_curves(figure: FigureBase, histories: Histories) -> None:
    """A row of panels, with a colour for each named run."""
    titles = _panels_for(histories)
    for title, axes in zip(titles, figure.subplots(1, len(titles), squeeze=False)[0], strict=True):
        for number, (name, history) in enumerate(histories.items()):
            for (key, word), style in zip(_PANELS[title].items(), ("-", "--"), strict=False):
                points = [(r["epoch"], r[key]) for r in history if r.get(key) is not None]
                if points:
                    axes.plot(
                        *zip(*points, strict=True),
                        f"C{number % 10}{style}",
                        marker="o" if len(points) < 10 else "",
                        label=f"{name}, {word}" if word else name,
                    )
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, nbins=6))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)


def _panels_for(histories: Histories) -> list[str]:
    records = [record for history in histories.values() for record in history]
    logged = {key for record in records for key, value in record.items() if value is not None}
    return [title for title, metrics in _PANELS.items() if logged & metrics.keys()]
