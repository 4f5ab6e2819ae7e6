"""An objective around a loss that the user wrote."""

from collections.abc import Callable
from copy import deepcopy
from inspect import signature

from torch import Tensor, nn

from anne.errors import InputError
from anne.models import Network
from anne.objectives.base import Batch, ObjectiveOptions
from anne.objectives.supervised import CrossEntropy

_EXTRAS = ("features", "rows")


def objective_around(loss: Callable[..., Tensor]) -> type[CrossEntropy]:
    """`loss` takes logits and labels, and by name any of `features` and `rows`."""
    try:
        named = signature(loss.forward if isinstance(loss, nn.Module) else loss).parameters
        extras = [name for name in list(named)[2:] if name in _EXTRAS]
    except ValueError:  # A built-in function has no signature.
        extras = []

    class Custom(CrossEntropy):
        def __init__(self, network: Network, options: ObjectiveOptions, samples: int) -> None:
            super().__init__(network, options, samples)
            # Each run starts from the module's state as it was registered.
            self.custom = deepcopy(loss) if isinstance(loss, nn.Module) else loss

        def loss(self, network: Network, batch: Batch) -> Tensor:
            features = network.features(batch.views[0])
            offered = {"features": features, "rows": batch.rows}
            value = self.custom(
                batch.whole(network.head(features)),
                batch.whole(batch.labels),
                **{name: batch.whole(offered[name]) for name in extras},
            )
            if not (isinstance(value, Tensor) and value.requires_grad):
                raise InputError("loss must return a tensor that has a gradient to the logits.")
            return value.mean()

    return Custom
