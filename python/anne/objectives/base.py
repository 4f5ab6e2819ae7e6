"""What the training loop asks of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from anne.augment.views import View
from anne.models import Network
from anne.options import (
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    Options,
    PositiveFloat,
    PositiveInt,
    Range,
    Share,
)


@dataclass(frozen=True)
class ObjectiveOptions(Options):
    """The defaults are each paper's, for CIFAR."""

    mixup_alpha: NonNegativeFloat = 4.0
    balance_classes: bool = True
    consistency_on: Literal["noisy", "all"] = "noisy"
    consistency_weight: NonNegativeFloat = 1.0
    weak_view_first: bool = False
    head_hidden: PositiveInt = 256
    head_width: PositiveInt = 128

    # RankMatch.
    lambda_n: NonNegativeFloat | Literal["auto"] = 1.0
    nu: Share = 0.95
    rank_channels: PositiveInt = 5  # r
    rank_weight: NonNegativeFloat = 1.0  # 0 leaves out the rank contrastive loss
    diversity_weight: NonNegativeFloat = 1.0

    # The baselines.
    gce_q: Annotated[float, Range(0, 1, open="low")] = 0.7
    elr_weight: NonNegativeFloat = 3.0  # λ
    elr_momentum: Fraction = 0.7
    lambda_u: NonNegativeFloat = 25.0
    lambda_u_epochs: NonNegativeInt = 16  # over which it rises from 0
    temperature: PositiveFloat = 0.5


def objective_preset(variant: str) -> dict[str, Any]:
    """The options in which a variant departs from the paper."""
    presets: dict[str, dict[str, Any]] = {
        "released": {"consistency_on": "all", "weak_view_first": True},
        "auto": {"consistency_on": "all", "mixup_alpha": 0.3}
        | {"lambda_n": "auto", "nu": 0.6, "rank_weight": 0.1, "diversity_weight": 0.1},
    }
    return presets.get(variant, {})


@dataclass(frozen=True)
class Draw:
    """One stream of batches, laid out for a whole epoch so that a loader can read ahead."""

    rows: Sequence[NDArray[np.int64]]  # the samples of each step
    views: tuple[View, ...]
    # Per step, the weight with which each input is mixed with the one before it in its batch,
    # before the views are made.
    mix: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Batch:
    """This process's share of one step of a `Draw`, on the device."""

    views: tuple[Tensor, ...]
    labels: Tensor
    clean: Tensor
    rows: Tensor  # the samples' numbers in the whole training set
    clean_probability: Tensor  # a column for each network
    epochs_after_warmup: float = 0.0
    # From a tensor with a row for each of these samples, to the one of all processes.
    whole: Callable[[Tensor], Tensor] = lambda share: share


class Objective(nn.Module, ABC):
    """Holds the network and any heads of its own, so that one call makes a whole step."""

    settings: ClassVar[frozenset[str]] = frozenset()
    """Those of `ObjectiveOptions` that it reads."""
    needs_warmup: ClassVar[bool] = False
    """Whether its paper always has one."""
    trains_a_pair: ClassVar[bool] = False
    """Whether its network is a `NetworkPair`."""

    def __init__(self, network: Network, options: ObjectiveOptions, samples: int) -> None:
        super().__init__()
        self.network = network
        self.options = options

    @abstractmethod
    def plan(
        self,
        labels: NDArray[np.int64],
        clean: NDArray[np.bool_],
        shape: tuple[int, int],
        random: np.random.Generator,
    ) -> list[Draw]:
        """The draws of an epoch whose `shape` is (steps, batch size).

        `clean` has an entry for each sample, and for a pair of networks a row for each network.
        """

    @abstractmethod
    def forward(self, batches: Sequence[Batch], random: np.random.Generator) -> Tensor:
        """The loss of one batch from each draw. It must not wait for the device."""
