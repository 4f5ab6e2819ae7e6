"""Objectives of one weak view and its label: cross-entropy, GCE, ELR, and a user's own loss."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from anne.losses import EarlyLearningRegularization, generalized_cross_entropy
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective, ObjectiveOptions
from anne.objectives.sampling import draw_evenly, selected_rows


class CrossEntropy(Objective):
    """Each network of a pair gets batches of its own, so that the two grow apart."""

    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        drawn = (
            draw_evenly(selected_rows(own), math.prod(shape), random)
            for own in np.atleast_2d(clean)
        )
        return [Draw(list(rows.reshape(shape)), ("weak",)) for rows in drawn]

    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        losses = [
            self.loss(network, batch)
            for network, batch in zip(self.network.members, batches, strict=True)
        ]
        return torch.stack(losses).sum() if losses[1:] else losses[0]

    def loss(self, network: Network, batch: Batch) -> Tensor:
        return cross_entropy(network(batch.views[0]), batch.labels)


class GeneralizedCrossEntropy(CrossEntropy):
    settings = frozenset({"gce_q"})

    def loss(self, network: Network, batch: Batch) -> Tensor:
        return generalized_cross_entropy(network(batch.views[0]), batch.labels, self.options.gce_q)


class EarlyLearning(CrossEntropy):
    settings = frozenset({"elr_weight", "elr_momentum"})

    def __init__(self, network: Network, options: ObjectiveOptions, samples: int) -> None:
        super().__init__(network, options, samples)
        self.elr = EarlyLearningRegularization(
            samples, network.head.out_features, options.elr_weight, options.elr_momentum
        )

    def loss(self, network: Network, batch: Batch) -> Tensor:
        # Of the whole batch, so that every process keeps the same running means.
        parts = network(batch.views[0]), batch.labels, batch.rows
        loss: Tensor = self.elr(*map(batch.whole, parts))
        return loss
