"""Synthetic label noise, seeded: symmetric, asymmetric, instance-dependent and open-set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne.data.inputs.network import NetworkInputs
from anne.data.labels.classes import encode
from anne.data.readers.cifar import CIFAR10_CLASSES, CIFAR100_CLASSES, CIFAR100_SUPERCLASSES
from anne.errors import InputError, some
from anne.runtime.randomness import seeded

_CIFAR10_FLIPS = {
    "truck": "automobile",
    "bird": "airplane",
    "deer": "horse",
    "cat": "dog",
    "dog": "cat",
}
_IDN_DEVIATION = 0.1
_IDN_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Noise:
    kind: str
    """`sym`, `asym`, `idn`, `open` or `column`."""
    rate: float
    """For `open`, the share that gets symmetric noise."""
    open_rate: float = 0.0
    flips: tuple[tuple[str, str], ...] = ()
    """For `asym`, the user's own (from, to) class names."""
    column: str | None = None
    """For `column`, that of the data's own noisy labels."""

    def __str__(self) -> str:
        if self.column:
            return f"column:{self.column}"
        rates = [self.rate, self.open_rate] if self.kind == "open" else [self.rate]
        fields = [f"{rate:.15g}" for rate in rates] + ["=".join(flip) for flip in self.flips]
        return f"{self.kind}:{','.join(fields)}"


@dataclass(frozen=True, eq=False)
class NoisyLabels:
    labels: NDArray[np.int64]
    nominal_rate: float
    """The share that was asked for."""
    real_rate: float
    """The share of the labelled samples that ended up wrong, replaced ones included."""
    is_open: NDArray[np.bool_]
    """The samples whose input was replaced, and so belongs to no class."""
    inputs: NetworkInputs | None
    """The inputs to train on: a changed copy for open-set noise, else those that were given."""


def parse_noise(text: str) -> Noise:
    """Read the value of `--noise`."""
    kind, _, rest = text.partition(":")
    kind = kind.strip().lower()
    if kind == "column" and rest.strip():
        return Noise(kind, 0.0, column=rest.strip())
    fields = [field.strip() for field in rest.split(",")]
    count = 2 if kind == "open" else 1
    flips = [tuple(name.strip() for name in field.split("=")) for field in fields[count:]]
    try:
        rates = [float(field) for field in fields[:count]]
    except ValueError:
        rates = []
    if (
        kind not in ("sym", "asym", "idn", "open")
        or len(rates) != count
        or any(kind != "asym" or len(flip) != 2 for flip in flips)
    ):
        raise InputError(
            f"--noise {text}: write sym:R, asym:R, asym:R,FROM=TO,..., idn:R, open:CLOSED,OPEN or "
            "column:NAME, such as sym:0.5."
        )
    if not (min(rates) >= 0 and sum(rates) <= 1 + 1e-9):
        raise InputError(f"--noise {text}: a rate is a share from 0 to 1, and so is their sum.")
    open_rate = rates[1] if kind == "open" else 0.0
    return Noise(kind, rates[0], open_rate, tuple((flip[0], flip[1]) for flip in flips))


def corrupt(
    noise: Noise,
    labels: NDArray[np.int64],
    classes: list[Any],
    *,
    seed: int,
    inputs: NetworkInputs | None = None,
    outside: NetworkInputs | None = None,
) -> NoisyLabels:
    """Corrupt a copy of `labels`, which are positions in `classes`. A label of -1 stays.

    `idn` and `open` need `inputs`; `open` draws its replacements from `outside`.
    """
    if len(classes) < 2:
        raise InputError(f"--noise {noise} needs at least two classes.")
    if noise.kind in ("idn", "open") and (inputs is None or len(inputs) != len(labels)):
        raise InputError(f"--noise {noise} needs one input for each label.")
    rng = seeded(seed, "noise")
    noisy = np.array(labels, dtype=np.int64)
    is_open = np.zeros(len(noisy), dtype=bool)
    order = rng.permutation(np.flatnonzero(noisy >= 0))
    chosen = order[: round(noise.rate * len(order))]

    if noise.kind == "asym":
        noisy[chosen] = _flip_targets(noise, classes)[noisy[chosen]]
    elif noise.kind == "idn":
        assert inputs is not None
        noisy = _instance_dependent(noisy, len(classes), inputs, noise.rate, rng)
    else:
        noisy[chosen] = rng.integers(len(classes), size=len(chosen))
    if noise.open_rate:
        assert inputs is not None
        if outside is None or not len(outside):
            raise InputError(f"--noise {noise} needs another data set to draw inputs from.")
        replaced = order[len(chosen) :][: round(noise.open_rate * len(order))]
        is_open[replaced] = True
        # Without repeats for as long as the other data set lasts.
        drawn = np.resize(rng.permutation(len(outside)), len(replaced))
        inputs = inputs.replaced(replaced, outside.take(drawn))

    real_rate = float(((noisy != labels) | is_open).sum() / max(len(order), 1))
    return NoisyLabels(noisy, noise.rate + noise.open_rate, real_rate, is_open, inputs)


def _flip_targets(noise: Noise, classes: list[Any]) -> NDArray[np.int64]:
    """The class that each class is mistaken for."""
    targets = np.arange(len(classes))
    number = {str(name).lower(): position for position, name in enumerate(classes)}

    def is_most_of(names: tuple[str, ...]) -> bool:  # --limit may leave a few classes out.
        return set(number) <= set(names) and len(number) > len(names) / 2

    if noise.flips:
        for flip in noise.flips:
            source, target = pair = encode(flip, classes)
            if pair.min() < 0:
                raise InputError(
                    f"--noise {noise}: {flip[pair.argmin()]!r} is not one of the classes "
                    f"({some(classes, most=20)})."
                )
            if targets[source] not in (source, target):
                raise InputError(f"--noise {noise}: {flip[0]!r} is mapped twice.")
            targets[source] = target
    elif is_most_of(CIFAR10_CLASSES):
        for name, mistake in _CIFAR10_FLIPS.items():
            if name in number and mistake in number:
                targets[number[name]] = number[mistake]
    elif is_most_of(CIFAR100_CLASSES):
        for group in CIFAR100_SUPERCLASSES:
            members = [number[name] for name in group if name in number]
            targets[members] = members[1:] + members[:1]
    else:
        targets = np.roll(targets, -1)
    return targets


def _instance_dependent(
    labels: NDArray[np.int64],
    classes: int,
    inputs: NetworkInputs,
    rate: float,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Xia et al., "Part-dependent label noise", NeurIPS 2020."""
    flip_rates = np.full(len(labels), -1.0)
    while (redraw := (flip_rates < 0) | (flip_rates > 1)).any():
        flip_rates[redraw] = rng.normal(rate, _IDN_DEVIATION, redraw.sum())
    flipped = rng.random(len(labels)) < flip_rates

    noisy = labels.copy()
    width = inputs.flattened(np.arange(1)).shape[1]
    for label in range(classes):
        rows = np.flatnonzero(flipped & (labels == label))
        weights = rng.standard_normal((width, classes))
        for start in range(0, len(rows), _IDN_ROWS_AT_ONCE):
            batch = rows[start : start + _IDN_ROWS_AT_ONCE]
            logits = inputs.flattened(batch) @ weights
            logits[:, label] = -np.inf
            # The largest logit after Gumbel noise is a draw from their softmax.
            noisy[batch] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return noisy
