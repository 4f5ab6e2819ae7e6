"""The loss of DivideMix (Li et al., 2020): two networks, each taught by the other's division."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anne.losses import diversity_loss, mixmatch_loss, mixup, refine_labels, sharpen
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective
from anne.objectives.mixing import mixed_logits
from anne.objectives.sampling import draw_evenly, selected_rows


class DivideMix(Objective):
    settings = frozenset(
        {"mixup_alpha", "lambda_u", "lambda_u_epochs", "temperature", "diversity_weight"}
    )
    needs_warmup = trains_a_pair = True

    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        """For each network, half a batch that the other calls clean, and half that it does not."""
        half = shape[0], math.ceil(shape[1] / 2)
        pools = [selected_rows(part) for theirs in clean[::-1] for part in (theirs, ~theirs)]
        drawn = [draw_evenly(pool, math.prod(half), random) for pool in pools]
        return [Draw(list(rows.reshape(half)), ("weak", "weak")) for rows in drawn]

    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        first = self._loss(0, batches[0], batches[1], random)
        return first + self._loss(1, batches[2], batches[3], random)

    def _loss(self, own: int, clean: Batch, noisy: Batch, random: np.random.Generator) -> Tensor:
        options, members = self.options, self.network.members
        network, other = members[own], members[1 - own]
        with torch.no_grad():
            other.eval()
            guessed = (_mean_probs(network, noisy) + _mean_probs(other, noisy)) / 2
            other.train()
            weights = clean.clean_probability[:, 1 - own]
            refined = refine_labels(_mean_probs(network, clean), clean.labels, weights)
            targets = sharpen(torch.cat([refined, refined, guessed, guessed]), options.temperature)

        inputs = torch.cat([*clean.views, *noisy.views])
        logits, partner, weight = mixed_logits(network, inputs, options.mixup_alpha, random)
        rise = options.lambda_u_epochs
        lambda_u = options.lambda_u * (min(1, clean.epochs_after_warmup / rise) if rise else 1)
        loss = mixmatch_loss(logits, mixup(targets, partner, weight), 2 * len(refined), lambda_u)
        return loss + options.diversity_weight * diversity_loss(logits)


def _mean_probs(network: Network, batch: Batch) -> Tensor:
    return torch.stack([network(view).float().softmax(dim=1) for view in batch.views]).mean(dim=0)
