"""Plain training: cross-entropy on the weak view of every sample."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from anne.objectives.base import Batch, Draw, Objective
from anne.objectives.sampling import draw_evenly


class CrossEntropy(Objective):
    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        rows = draw_evenly(np.arange(len(labels)), math.prod(shape), random)
        return [Draw(list(rows.reshape(shape)), ("weak",))]

    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        (batch,) = batches
        return cross_entropy(self.network(batch.views[0]), batch.labels)
