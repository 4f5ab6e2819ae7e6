"""Seeded generators. Each is a function of the seed and its purpose, so a run stores none."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


class RandomPurpose(IntEnum):
    """With the seed and the epoch, this keys one of training's generators."""

    WEIGHTS = 1
    HOLDOUT = 2
    SELECTION = 3
    PLAN = 4
    VIEWS = 5
    DROPOUT = 6


def seeded(seed: int, purpose: str) -> np.random.Generator:
    """A generator for each purpose, so that one seed does not tie their draws together."""
    return np.random.default_rng([seed % 2**64, *purpose.encode()])


@contextmanager
def seeded_torch(device: "torch.device", *key: int) -> Iterator[None]:
    """Seeds torch's global generators, which layers draw from, and then restores them."""
    import torch

    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        seed = int(np.random.default_rng(key).integers(2**63))
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def seeded_transforms(seed: int) -> Iterator[None]:
    """Seeds the global generators, which a Dataset's transforms draw from, and restores them."""
    import torch

    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([]):
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
