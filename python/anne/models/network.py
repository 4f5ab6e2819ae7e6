"""The shape that every network has: scaling, then features, then a linear head."""

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Maps inputs in their own units (pixels from 0 to 255, N×C×H×W) to logits.

    The scaling is part of the weights, so a saved network needs no separate preprocessing.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, body: nn.Module, width: int, classes: int, mean: Tensor, deviation: Tensor
    ) -> None:
        super().__init__()
        self.register_buffer("mean", mean.clone())
        self.register_buffer("deviation", deviation.clone())
        # Pooling and convolution are faster with channels last, on CPUs as on tensor cores.
        self.body = body.to(memory_format=torch.channels_last)
        self.head = nn.Linear(width, classes)

    def features(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.body((inputs - self.mean) / self.deviation)
        return features

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(inputs))
        return logits
