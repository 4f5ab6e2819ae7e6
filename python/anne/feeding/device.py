"""A feed of inputs that stay on the device."""

from collections.abc import Iterator

from torch import Tensor

from anne.augment.basic import Randomness, mix_with_previous, send
from anne.augment.views import Views
from anne.objectives.base import Draw


class DeviceFeed:
    """The inputs are one tensor, with any channels last."""

    def __init__(self, inputs: Tensor, views: Views) -> None:
        self._inputs, self._views = inputs, views

    def __len__(self) -> int:
        return len(self._inputs)

    def read(self, draw: Draw, random: Randomness) -> Iterator[tuple[Tensor, ...]]:
        for step, rows in enumerate(draw.rows):
            inputs = self._inputs.index_select(0, send(rows, self._inputs.device)).movedim(-1, 1)
            if draw.mix is not None:
                inputs = mix_with_previous(inputs, float(draw.mix[step]), random)
            yield tuple(self._views(inputs, view, random) for view in draw.views)
