"""`anne.select` on 50,000×512 features, as a share of an epoch of PreAct ResNet-18."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

import anne
import anne_core
from anne.methods.recipes import find_recipe
from anne_core import _inputs
from bench import epoch
from bench.feeding import Line

TARGET = 0.02
NOISE = 0.5


def evidence(features: NDArray[Any], classes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Noisy labels, and the probabilities of a network that is sure of about half the samples.

    A class is the rows nearest to one of them, so that labels agree with neighbours.
    """
    random = np.random.default_rng(0)
    centred = torch.from_numpy(features).float()
    unit = torch.nn.functional.normalize(centred - centred.mean(0))
    similarity = unit @ unit[random.choice(len(unit), classes, replace=False)].T
    best = similarity.topk(2)
    scale = math.log(9 * classes) / 2 / (best.values[:, 0] - best.values[:, 1]).median()
    is_noisy = random.random(len(unit)) < NOISE
    labels = np.where(is_noisy, random.integers(classes, size=len(unit)), best.indices[:, 0])
    return labels, (scale * similarity).softmax(1).numpy()


def time_select(*arrays: NDArray[Any], variant: str) -> tuple[float, float, float]:
    """The seconds in all and inside the core, and the share of samples put to a vote."""
    inside = 0.0

    def timed(call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            nonlocal inside
            start = time.perf_counter()
            result = call(*arguments, **options)
            inside += time.perf_counter() - start
            return result

        return wrapper

    features, labels, probs = arrays
    with ExitStack() as patches:
        for name in ("aknn", "fine", "otsu"):
            patches.enter_context(
                mock.patch.object(anne_core, name, timed(getattr(anne_core, name)))
            )
        start = time.perf_counter()
        selection = anne.select(features, labels, probs, variant=variant)
        seconds = time.perf_counter() - start
    return seconds, inside, float(np.asarray(selection.k).astype(bool).mean())


def measure(path: Path | None = None) -> Iterator[Line]:
    features = np.load(path) if path else _inputs.make("relu", epoch.IMAGES, 512, classes=10)[0]
    # Epochs of one step each. The quickest step, and no pass for features, make the share largest.
    batch = find_recipe(epoch.RECIPE).settings["batch_size"]
    step = min(seconds["training"] for seconds in epoch.time_epochs(batch, "cpu"))
    steps = math.ceil(len(features) / batch)
    yield Line("An epoch's steps", f"{steps} of {step:.2f} s", f"{steps * step:,.0f} s")

    for classes, variant in ((10, "released"), (10, "auto"), (1000, "auto")):
        arrays = (features, *evidence(features, classes))
        seconds, inside, voted = sorted(time_select(*arrays, variant=variant) for _ in range(3))[1]
        share = seconds / (steps * step)
        yield Line(
            f"Selection, {classes:,} classes, {variant}",
            f"{seconds:.2f} s, {1 - inside / seconds:.0%} outside the core; {voted:.0%} voted on",
            f"{share:.3%} of that",
            f"< {TARGET:.0%}",
            share < TARGET,
        )
