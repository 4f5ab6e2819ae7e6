"""Everything that a run reads: its samples, what it is scored on, and their embeddings."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch

from anne.data.dataset import Inputs, Samples, kind_of
from anne.data.labels.classes import encode, find_classes
from anne.data.labels.noise import parse_noise
from anne.data.loading import held_out_splits, read_samples
from anne.data.readers.known import find_known
from anne.errors import InputError
from anne.methods.settings import Settings
from anne.training.display import Display


@dataclass
class Material:
    samples: Samples
    tests: dict[str, Samples] = field(default_factory=dict)  # "test", then any others by split
    outside: Inputs | None = None  # for open-set noise
    encoder: dict[str, str] | None = None  # its `name`, `fingerprint`, and the `kind` that it took
    borrowed_ids: bool = False  # whether the ids are the label table's, and not the data's own


@dataclass(frozen=True)
class Sources:
    """The inputs as the caller gave them."""

    data: Any
    labels: Any = None
    label_column: str | None = None
    id_column: str | None = None
    text_column: str | None = None
    true_label_column: str | None = None
    test: Any = None
    test_labels: Any = None
    encoder: str | os.PathLike[str] | None = None

    def described(self) -> dict[str, str | None]:
        """The paths and names among them."""
        given = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return {key: str(value) if _is_path(value) else None for key, value in given.items()}

    def filled_in(self, described: Mapping[str, str | None]) -> "Sources":
        """With an earlier run's data, and whatever else was not given this time."""
        missing = [entry.name for entry in fields(self) if getattr(self, entry.name) is None]
        earlier: dict[str, Any] = {key: described.get(key) for key in missing}
        return replace(self, **earlier | {"data": described["data"]})

    def read(self, settings: Settings, device: torch.device, display: Display) -> Material:
        own_splits = held_out_splits(self.data) if self.test is None else []
        if self.test is None and self.test_labels is not None and not own_splits:
            raise InputError("--test-labels needs the data that they belong to: give --test too.")
        outside = _read_outside(settings)
        samples = read_samples(
            self.data,
            labels=self.labels,
            true_label_column=self.true_label_column,
            limit=settings.limit,
            seed=settings.seed,
            **self._columns,
        )
        material = Material(samples, outside=outside)
        if settings.noise and settings.limit and _is_path(self.labels):
            first = read_samples(
                self.data, ignore_labels=True, limit=1, text_column=self.text_column
            )
            material.borrowed_ids = first.ids.dtype != samples.ids.dtype
        if self.test is not None:
            material.tests["test"] = self._read_test(material.samples, self.test, self.test_labels)
        elif own_splits:
            self._add_own_tests(material, own_splits)
        if self.encoder is not None or kind_of(samples.inputs) == "texts":
            self._embed(material, device, display)
        return material

    @property
    def _columns(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("label_column", "id_column", "text_column")}

    def _read_test(
        self, like: Samples, data: Any, labels: Any, split: str | None = None
    ) -> Samples:
        columns: dict[str, Any] = self._columns | {"feature_columns": like.feature_columns}
        return read_samples(data, labels=labels, is_test=True, split=split, **columns)

    def _add_own_tests(self, material: Material, splits: list[str]) -> None:
        main, *others = splits
        if self.test_labels is not None or find_known(os.fspath(self.data)):
            material.tests["test"] = self._read_test(
                material.samples, self.data, self.test_labels, main
            )
            material.tests |= {
                split: self._read_test(material.samples, self.data, None, split) for split in others
            }
            return
        # Nobody asked for these, and a competition's test set has no labels: take one that has.
        samples = material.samples
        classes = find_classes([] if samples.labels is None else samples.labels)
        for split in splits:
            try:
                test = self._read_test(material.samples, self.data, None, split)
                if test.labels is not None and (encode(test.labels, classes) >= 0).any():
                    material.tests["test"] = test
                    break
                reason = "It has no labels of the training classes. --test-labels can give them."
            except InputError as error:
                reason = str(error)
            note = f"The split {split!r} is not scored. {reason}"
            samples = material.samples = replace(samples, notes=(*samples.notes, note))

    def _embed(self, material: Material, device: torch.device, display: Display) -> None:
        from anne.encoders.embedding import embed  # Only this needs Hugging Face's libraries.

        kind = kind_of(material.samples.inputs)

        def vectors(inputs: Inputs, role: str) -> Inputs:
            if kind_of(inputs) != kind:
                raise InputError(f"The {role} data holds {kind_of(inputs)}, not {kind}.")
            encoder = None if self.encoder is None else os.fspath(self.encoder)
            result = embed(inputs, encoder, device, progress=display.visible)
            material.encoder = {
                "name": result.encoder,
                "fingerprint": result.fingerprint,
                "kind": kind,
            }
            reused = len(set(result.digests)) - result.computed
            display.say(
                f"Embedded {result.computed:,} {role} {kind} with {result.encoder}"
                + (f"; {reused:,} were in the cache." if reused else ".")
            )
            return result.vectors

        samples = material.samples
        material.samples = replace(samples, inputs=vectors(samples.inputs, "training"))
        for name, test in material.tests.items():
            material.tests[name] = replace(test, inputs=vectors(test.inputs, name))
        if material.outside is not None:
            material.outside = vectors(material.outside, "open-set")


def _read_outside(settings: Settings) -> Inputs | None:
    if settings.noise is None or not parse_noise(settings.noise).open_rate:
        return None
    if settings.open_set_data is None:
        raise InputError(
            f"--noise {settings.noise} needs another data set to draw inputs from. "
            "Name it with --set open_set_data=DATA."
        )
    try:
        return read_samples(settings.open_set_data, ignore_labels=True).inputs
    except InputError as error:
        raise InputError(f"open_set_data: {error}") from error


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
