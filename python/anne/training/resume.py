"""Makes sure that a run goes on with the data and settings that it began with."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anne.data.dataset import Inputs
from anne.data.inputs.decoding import ImageFiles
from anne.data.readers.torch_datasets import DatasetImages
from anne.errors import InputError
from anne.methods.settings import Settings
from anne.training.problem import Problem

# These say how to compute, not what.
_FREE_TO_CHANGE = ("workers", "precision", "compile", "tensorboard")
_FILES_SAMPLED = 200


def earlier_choices(stored: Mapping[str, Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings, which outlast a change of device or of a release's defaults."""
    earlier = Settings.check(stored)
    differences = [
        f"{key} was {earlier[key]!r}, and is now {value!r}"
        for key, value in choices.items()
        if key not in _FREE_TO_CHANGE and earlier.get(key, value) != value
    ]
    if differences:
        raise InputError(f"Cannot resume with other settings: {'; '.join(differences)}.")
    return earlier | dict(choices)


def fingerprints(problem: Problem, with_inputs: bool) -> dict[str, str]:
    """A short digest of each part of the data."""
    found = {"classes": _digest([repr(list(map(str, problem.classes))).encode()])}
    for name, split in {"training": problem.train, **problem.scored}.items():
        found[f"{name} labels"] = _digest([split.labels.astype("<i8").tobytes()])
        if with_inputs:
            found[f"{name} inputs"] = _digest(_content(split.samples.inputs))
    return found


def encoder_fingerprint(encoder: Mapping[str, str] | None) -> dict[str, str]:
    """A folder is known by its files. The Hub's revision also changes with a model's card."""
    if encoder is None:
        return {}
    known_by = "fingerprint" if Path(encoder["name"]).is_dir() else "name"
    return {"encoders": _digest([encoder[known_by].encode()])}


def require_same_data(stored: Mapping[str, str], now: Mapping[str, str]) -> None:
    if changed := [part for part in {**stored, **now} if stored.get(part) != now.get(part)]:
        raise InputError(f"Cannot resume with other data: the {' and '.join(changed)} differ.")


def _content(inputs: Inputs) -> Iterable[bytes]:
    """Every value of an array; a sample of files; nothing of a Dataset, which may be random."""
    yield str(len(inputs)).encode()
    if isinstance(inputs, np.ndarray):
        yield from (inputs[start : start + 1024].tobytes() for start in range(0, len(inputs), 1024))
    elif isinstance(inputs, ImageFiles) and not isinstance(inputs, DatasetImages):
        yield from map(inputs.read_bytes, range(0, len(inputs), 1 + len(inputs) // _FILES_SAMPLED))


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]
