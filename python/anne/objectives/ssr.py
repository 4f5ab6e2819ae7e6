"""The loss of SSR+ (Feng et al., 2022), which ANNE shares: MixUp and feature consistency."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anne.losses import FeatureConsistency, mixup_cross_entropy
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective, ObjectiveOptions
from anne.objectives.mixing import mixed_logits, mixup_weights
from anne.objectives.sampling import draw_balanced, draw_evenly, selected_rows


class MixUpWithConsistency(Objective):
    """ANNE's Eq. 5."""

    settings = frozenset(
        {
            "balance_classes",
            "mixup_alpha",
            "consistency_on",
            "consistency_weight",
            "weak_view_first",
            "head_hidden",
            "head_width",
        }
    )

    def __init__(self, network: Network, options: ObjectiveOptions, samples: int) -> None:
        super().__init__(network, options, samples)
        self.consistency = FeatureConsistency(
            network.head.in_features, options.head_hidden, options.head_width
        )

    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        count, options = math.prod(shape), self.options
        if options.balance_classes:
            rows = draw_balanced(selected_rows(clean), labels, count, random)
        else:
            rows = draw_evenly(selected_rows(clean), count, random)
        draws = [Draw(list(rows.reshape(shape)), ("strong", "strong"))]

        on_noisy = options.consistency_on == "noisy"
        pool = np.flatnonzero(~clean) if on_noisy else np.arange(len(labels))
        if len(pool) and options.consistency_weight:
            rows = draw_evenly(pool, count, random)
            mix = mixup_weights(options.mixup_alpha, shape[0], random) if on_noisy else None
            draws.append(Draw(list(rows.reshape(shape)), ("weak", "strong"), mix))
        return draws

    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        inputs, labels = torch.cat(batches[0].views), batches[0].labels.repeat(2)
        alpha = self.options.mixup_alpha
        logits, partner, weight = mixed_logits(self.network, inputs, alpha, random)
        loss = mixup_cross_entropy(logits, labels, partner, weight)
        if len(batches) > 1:
            loss = loss + self.options.consistency_weight * self._consistency_loss(batches[1])
        return loss

    def _consistency_loss(self, batch: Batch) -> Tensor:
        weak_view, strong_view = batch.views
        features, without_gradient = self.network.features, torch.no_grad()(self.network.features)
        # BatchNorm's running statistics weigh the later view a little more.
        if self.options.weak_view_first:
            weak, strong = without_gradient(weak_view), features(strong_view)
        else:
            strong, weak = features(strong_view), without_gradient(weak_view)
        loss: Tensor = self.consistency(weak, strong)
        return loss
