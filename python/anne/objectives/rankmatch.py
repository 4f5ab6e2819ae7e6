"""The loss of RankMatch (Zhang et al., 2023).

Each term is a function of a whole batch's tensors, and works in float32 whatever their type.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

import anne_core
from anne.errors import InputError
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective, ObjectiveOptions
from anne.objectives.sampling import draw_balanced, draw_evenly

_LEAST_CHANCE = 1e-7  # keeps the logarithm, and its gradient, finite at saturation


class RankMatch(Objective):
    """Lc + λn·Ln + Lrcl + Ldiv."""

    settings = frozenset(
        {"balance_classes", "lambda_n", "nu", "rank_channels", "rank_weight", "diversity_weight"}
    )

    def __init__(self, network: Network, options: ObjectiveOptions) -> None:
        super().__init__(network, options)
        if options.rank_channels > network.head.in_features:
            raise InputError(
                f"rank_channels cannot be {options.rank_channels}: "
                f"the network has only {network.head.in_features} features."
            )

    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        rows = draw_evenly(np.arange(len(labels)), math.prod(shape), random)
        if self.options.balance_classes and (places := clean[rows]).any():
            rows[places] = draw_balanced(np.flatnonzero(clean), labels, int(places.sum()), random)
        return [Draw(list(rows.reshape(shape)), ("weak", "strong"))]

    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        (batch,), options = batches, self.options
        features = self.network.features(torch.cat(batch.views))
        weak, strong = map(batch.whole, self.network.head(features).float().chunk(2))
        weak_features = batch.whole(features.detach()[: len(batch.labels)])
        labels, clean = batch.whole(batch.labels), batch.whole(batch.clean)
        confidence, guessed = weak.detach().softmax(dim=1).max(dim=1)
        guessable = ~clean & (confidence > options.nu)

        # Left to itself, λn makes a guessed label weigh as much as a clean one.
        as_clean = guessable.sum() / clean.sum().clamp(min=1)
        lambda_n = as_clean if options.lambda_n == "auto" else options.lambda_n

        loss = masked_cross_entropy(strong, labels, clean)
        loss = loss + lambda_n * masked_cross_entropy(strong, guessed, guessable)
        if options.rank_weight:
            pairs = rank_contrastive_loss(weak, strong, weak_features, options.rank_channels)
            loss = loss + options.rank_weight * pairs
        return loss + options.diversity_weight * diversity_loss(weak)


def masked_cross_entropy(logits: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    """The mean over the counted rows, or 0. Picking them out would wait for the device."""
    losses = cross_entropy(logits.float(), labels, reduction="none")
    return torch.where(counted, losses, 0).sum() / counted.sum().clamp(min=1)


def rank_contrastive_loss(weak: Tensor, strong: Tensor, features: Tensor, r: int) -> Tensor:
    """Lrcl, from both views' logits and the weak view's features."""
    similar = anne_core.rank_match(features.detach(), r)
    # Mixed precision would round a product of 0.999 to 1.
    kind = weak.device.type
    with torch.autocast(kind if torch.amp.is_autocast_available(kind) else "cpu", enabled=False):
        agree = weak.float().softmax(dim=1) @ strong.float().softmax(dim=1).T
    return -torch.where(similar, agree, 1 - agree).clamp(min=_LEAST_CHANCE).log().mean()


def diversity_loss(weak: Tensor) -> Tensor:
    """Ldiv: the divergence from equal shares to the batch's mean prediction."""
    count, classes = weak.shape
    log_mean = weak.float().log_softmax(dim=1).logsumexp(dim=0) - math.log(count)
    return -math.log(classes) - log_mean.mean()
