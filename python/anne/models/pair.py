"""Two networks that train apart and predict together, as DivideMix's do."""

import torch

from anne.models.ensemble import SideBySide, linear
from anne.models.network import Network


class NetworkPair(Network):
    """Its features are the two networks' logits, and its head takes their mean."""

    takes_integers = True  # Each member scales its own input.

    def __init__(self, first: Network, second: Network) -> None:
        classes = first.head.out_features
        mean = linear(torch.eye(classes).repeat(1, 2) / 2, torch.zeros(classes))
        body = SideBySide({"first": first, "second": second})
        super().__init__(body, mean.requires_grad_(False), first.mean, first.deviation)

    @property
    def members(self) -> list[Network]:
        return [member for member in self.body.children() if isinstance(member, Network)]
