"""The shape that every network has: scaling, then features, then a linear head."""

from torch import Tensor, nn


class Network(nn.Module):
    """Maps inputs in their own units (pixels from 0 to 255, N×C×H×W) to logits.

    The scaling is part of the weights, so a saved network needs no separate preprocessing.
    """

    mean: Tensor
    deviation: Tensor
    takes_integers = False
    """Whether inputs pass unscaled, as token ids must."""

    def __init__(self, body: nn.Module, head: nn.Linear, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.clone())
        self.register_buffer("deviation", deviation.clone())
        self.body, self.head = body, head

    @property
    def members(self) -> "list[Network]":
        """The networks that train: this one, unless it is a pair."""
        return [self]

    def features(self, inputs: Tensor) -> Tensor:
        scaled = inputs if self.takes_integers else (inputs - self.mean) / self.deviation
        features: Tensor = self.body(scaled)
        return features

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(inputs))
        return logits
