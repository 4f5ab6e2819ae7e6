"""Synthetic label noise, seeded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne.data.samples import Inputs
from anne.errors import InputError


@dataclass(frozen=True)
class Noise:
    kind: str
    rate: float

    def __str__(self) -> str:
        return f"{self.kind}:{self.rate:g}"


@dataclass(frozen=True, eq=False)
class NoisyLabels:
    labels: NDArray[np.int64]
    nominal_rate: float
    """The share that was asked for."""
    real_rate: float
    """The share of the labelled samples that ended up wrong."""


def parse_noise(text: str) -> Noise:
    """Read the value of `--noise`."""
    kind, _, rest = text.partition(":")
    try:
        rate = float(rest)
    except ValueError:
        rate = -1
    if kind.strip().lower() != "sym" or not 0 <= rate <= 1:
        raise InputError(f"--noise {text}: write sym:R with R from 0 to 1, such as sym:0.5.")
    return Noise("sym", rate)


def add_noise(
    noise: Noise,
    labels: NDArray[np.int64],
    classes: list[Any],
    *,
    seed: int,
    inputs: Inputs | None = None,
) -> NoisyLabels:
    """Corrupt a copy of `labels`, which are positions in `classes`. A label of -1 stays."""
    rng = np.random.default_rng(seed)
    noisy = np.array(labels, dtype=np.int64)
    order = rng.permutation(np.flatnonzero(noisy >= 0))
    chosen = order[: round(noise.rate * len(order))]
    noisy[chosen] = rng.integers(len(classes), size=len(chosen))
    return NoisyLabels(noisy, noise.rate, float((noisy != labels).sum() / max(len(order), 1)))
