"""The loss of RankMatch (Zhang et al., 2023), whose terms are of a whole batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anne.errors import InputError
from anne.losses import (
    diversity_loss,
    masked_cross_entropy,
    pseudo_label_loss,
    rank_contrastive_loss,
)
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective, ObjectiveOptions
from anne.objectives.sampling import draw_balanced, draw_evenly


class RankMatch(Objective):
    """Lc + λn·Ln + Lrcl + Ldiv."""

    needs_warmup = True
    settings = frozenset(
        {"balance_classes", "lambda_n", "nu", "rank_channels", "rank_weight", "diversity_weight"}
    )

    def __init__(self, network: Network, options: ObjectiveOptions, samples: int) -> None:
        super().__init__(network, options, samples)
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

        lambda_n: Tensor | float
        if options.lambda_n == "auto":  # A guessed label then weighs as much as a clean one.
            guessed = ~clean & (weak.detach().softmax(dim=1).amax(dim=1) > options.nu)
            lambda_n = guessed.sum() / clean.sum().clamp(min=1)
        else:
            lambda_n = options.lambda_n

        loss = masked_cross_entropy(strong, labels, clean)
        loss = loss + lambda_n * pseudo_label_loss(weak, strong, ~clean, options.nu)
        if options.rank_weight:
            pairs = rank_contrastive_loss(weak, strong, weak_features, options.rank_channels)
            loss = loss + options.rank_weight * pairs
        return loss + options.diversity_weight * diversity_loss(weak)
