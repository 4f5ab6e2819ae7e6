"""Boosted trees as tensors, so that they are stored, moved and exported as any network is."""

import torch
from torch import Tensor, nn


class Trees(nn.Module):
    """T complete binary trees of depth D, whose node n has the children 2n + 1 and 2n + 2.

    Args:
        columns: T×(2^D − 1) numbers of the input that each node tests.
        thresholds: As many values. An input above its threshold goes to the second child.
        leaves: T×2^D scores.
        votes: T×C weights of each tree's score in each class's logit.
    """

    columns: Tensor
    thresholds: Tensor
    leaves: Tensor
    votes: Tensor

    def __init__(self, columns: Tensor, thresholds: Tensor, leaves: Tensor, votes: Tensor) -> None:
        super().__init__()
        self.register_buffer("columns", columns)
        self.register_buffer("thresholds", thresholds)
        self.register_buffer("leaves", leaves)
        self.register_buffer("votes", votes)
        self._count, self._forks = columns.shape

    def forward(self, inputs: Tensor) -> Tensor:
        return self.scores(inputs) @ self.votes

    def scores(self, inputs: Tensor) -> Tensor:
        """N×T: the leaf that each input reaches in each tree."""
        tree = torch.arange(self._count, device=inputs.device)
        columns, thresholds = self.columns.flatten(), self.thresholds.flatten()
        node = torch.zeros_like(inputs[:, :1], dtype=torch.int64).expand(-1, self._count)
        for _ in range(self._forks.bit_length()):
            fork = tree * self._forks + node
            node = 2 * node + 1 + (inputs.gather(1, columns[fork]) > thresholds[fork]).long()
        return self.leaves.flatten()[tree * (self._forks + 1) + node - self._forks]
