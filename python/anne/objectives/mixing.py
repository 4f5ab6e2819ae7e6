"""MixUp of a batch on its way through a network."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from anne.losses import mixup
from anne.models import Network
from anne.runtime.transfers import send


def mixup_weights(alpha: float, count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """λ, taken so that a sample outweighs its partner. An α of 0 turns MixUp off."""
    weights = random.beta(alpha, alpha, count) if alpha else np.ones(count)
    return np.maximum(weights, 1 - weights)


def mixed_logits(
    network: Network, inputs: Tensor, alpha: float, random: np.random.Generator
) -> tuple[Tensor, Tensor, float]:
    """The logits of the inputs mixed with a shuffle of themselves, that shuffle, and λ."""
    weight = float(mixup_weights(alpha, 1, random)[0])
    partner = send(random.permutation(len(inputs)), inputs.device)
    if inputs.is_floating_point():
        return network(mixup(inputs, partner, weight)), partner, weight
    # Nothing lies between two token ids, so their features are mixed instead.
    return network.head(mixup(network.features(inputs), partner, weight)), partner, weight
