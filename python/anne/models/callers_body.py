"""A module that we did not write, as a network's body."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn


class CallersBody(nn.Module):
    """The caller's module, up to its last linear layer if that is given, else to its end."""

    def __init__(self, module: nn.Module, head: nn.Linear | None) -> None:
        super().__init__()
        self.module = module
        # By name, so that the layer is not registered a second time.
        self._head_name = next((n for n, layer in module.named_modules() if layer is head), None)

    def forward(self, inputs: Tensor) -> Tensor:
        # Many modules call `view`, which channels-last breaks. `contiguous` skips grey images.
        return self.run(inputs.clone(memory_format=torch.contiguous_format)).flatten(1)

    def run(self, *inputs: Tensor, **named: Tensor) -> Tensor:
        if self._head_name is None:
            outputs: Tensor = logits_in(self.module(*inputs, **named))
            return outputs
        with watching([self.module.get_submodule(self._head_name)]) as calls:
            self.module(*inputs, **named)
        return calls[-1][1]


def logits_in(outputs: Any) -> Any:
    """transformers' models return a mapping."""
    return outputs.get("logits", outputs) if isinstance(outputs, Mapping) else outputs


@contextmanager
def watching(layers: list[nn.Module]) -> Iterator[list[tuple[nn.Module, Tensor]]]:
    """Collects each call of these layers, with its input."""
    calls: list[tuple[nn.Module, Tensor]] = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        calls.append((layer, inputs[0]))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        yield calls
