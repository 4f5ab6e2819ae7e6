"""Networks that we did not write: finding their features, by running them once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from anne.data.inputs.network import Form
from anne.errors import InputError


class CallersBody(nn.Module):
    """The caller's module, up to its last linear layer if that is given, else to its end."""

    def __init__(self, module: nn.Module, head: nn.Linear | None) -> None:
        super().__init__()
        self.module = module
        # By name, so that the layer is not registered a second time.
        self._head_name = next((n for n, layer in module.named_modules() if layer is head), None)

    def forward(self, inputs: Tensor) -> Tensor:
        # Many modules call `view`, which channels-last breaks. `contiguous` skips grey images.
        inputs = inputs.clone(memory_format=torch.contiguous_format)
        if self._head_name is None:
            features: Tensor = self.module(inputs)
            return features.flatten(1)
        with _watching([self.module.get_submodule(self._head_name)]) as calls:
            self.module(inputs)
        return calls[-1][1]


def split_module(module: nn.Module, form: Form, classes: int) -> tuple[nn.Module, nn.Linear]:
    """A body and a head. A classifier keeps its own head; any other output is taken as features."""
    with _watching([layer for layer in module.modules() if isinstance(layer, nn.Linear)]) as calls:
        width = output_width(module, form, type(module).__name__)
    if calls and width == classes:
        last, features = calls[-1]
        if isinstance(last, nn.Linear) and last.out_features == classes and features.ndim == 2:
            if not any(weights.requires_grad for weights in module.parameters()):
                raise InputError("model has nothing to train: all of its parameters are frozen.")
            return CallersBody(module, last), last
    return CallersBody(module, None), nn.Linear(width, classes)


def accepts(module: nn.Module, form: Form) -> bool:
    try:
        output_width(module, form, "")
    except InputError:
        return False
    return True


@torch.no_grad()
def output_width(module: nn.Module, form: Form, name: str) -> int:
    device = next((weights.device for weights in module.parameters()), None)
    probe = torch.zeros(2, *form.shape, dtype=getattr(torch, form.kind.dtype), device=device)
    try:
        outputs = module.eval()(probe)
    except (RuntimeError, ValueError, AssertionError, TypeError, IndexError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        hint = " Set image_size to a size that it can." if form.kind.is_spatial else ""
        raise InputError(
            f"{name} cannot take inputs of {'×'.join(map(str, form.shape))} ({cause}).{hint}"
        ) from error
    if not isinstance(outputs, Tensor) or outputs.ndim < 2 or len(outputs) != 2:
        raise InputError(f"{name} must return one tensor, of logits or features for each input.")
    if not outputs.is_floating_point():
        raise InputError(f"{name} must return floats, not {outputs.dtype}.")
    return outputs[0].numel()


@contextmanager
def _watching(layers: list[nn.Module]) -> Iterator[list[tuple[nn.Module, Tensor]]]:
    """Collects each call of these layers, with its input."""
    calls: list[tuple[nn.Module, Tensor]] = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        calls.append((layer, inputs[0]))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        yield calls
