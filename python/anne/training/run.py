"""A finished run, and the folder that keeps it. docs/formats.md describes the files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from anne.data.tables import write_table
from anne.errors import InputError
from anne.training.classifier import FORMAT_VERSION, MODEL_FILE, Classifier, serialise
from anne.training.curves import draw_curves

_FILES = (
    "settings.json",
    "noisy_labels.csv",
    "metrics.jsonl",
    MODEL_FILE,
    "samples.csv",
    "curves.png",
    "summary.json",
)


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `anne.train` returns.

    Attributes:
        model: the last epoch's network, in eval mode. It maps N×d features, or N×C×H×W pixels
            from 0 to 255, to logits.
        classes: the label of each logit.
        settings: every setting, as resolved.
        metrics: a record per epoch, as in `metrics.jsonl`.
        summary: as in `summary.json`.
        samples: each training sample's verdict, as in `samples.csv`.
        classifier: the model with its preprocessing, to label new data with.
    """

    model: nn.Module
    classes: list[Any]
    settings: dict[str, Any]
    metrics: list[dict[str, Any]]
    summary: dict[str, Any]
    samples: pd.DataFrame
    classifier: Classifier


class RunFolder:
    """Nothing is written before `begin`, so a run that is refused leaves no trace."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._writing():
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file. --out names the folder for the run.")
            taken = [name for name in _FILES if (path / name).exists()]
        if taken:
            raise InputError(
                f"{path} already holds a run ({taken[0]}). Choose another --out, or delete it."
            )

    def begin(self, description: dict[str, Any], noisy_labels: pd.DataFrame | None) -> None:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs started together only one gets the folder.
            self._write_json("settings.json", description)
            if noisy_labels is not None:
                write_table(noisy_labels, self.path / "noisy_labels.csv")

    def log(self, record: dict[str, Any]) -> None:
        with self._writing(), (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def finish(self, run: Run) -> None:
        with self._writing():
            (self.path / MODEL_FILE).write_bytes(serialise(run.classifier))
            write_table(run.samples, self.path / "samples.csv")
            draw_curves({run.settings["method"]: run.metrics}).savefig(self.path / "curves.png")
            self._write_json("summary.json", run.summary)  # last: it marks the run as finished

    def _write_json(self, name: str, content: dict[str, Any]) -> None:
        with (self.path / name).open("x", encoding="utf-8") as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION} | content, indent=2) + "\n")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write the run to {self.path}: {error.strerror}.") from error
