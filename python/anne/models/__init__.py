"""Networks, found by name."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from anne.data.inputs.features import Tokens
from anne.data.inputs.network import Form
from anne.errors import InputError
from anne.models.foreign import output_width, split_module
from anne.models.mlp import mlp
from anne.models.network import Network
from anne.models.preact_resnet import preact_resnet18
from anne.models.small_cnn import small_cnn
from anne.models.vgg import vgg19_bn

__all__ = ["Network", "build_network"]


class Architecture(NamedTuple):
    # From the shape of one input, (d,) or (C, H, W), to a body and the width of its features.
    build: Callable[[tuple[int, ...]], tuple[nn.Module, int]]
    takes_images: bool


ARCHITECTURES = {
    "mlp": Architecture(mlp, takes_images=False),
    "small-cnn": Architecture(small_cnn, takes_images=True),
    "preact-resnet18": Architecture(preact_resnet18, takes_images=True),
    "vgg19-bn": Architecture(vgg19_bn, takes_images=True),
}
CUSTOM = "custom"  # stands for the caller's own module in a run's settings


def is_from_timm(name: str) -> bool:
    return name not in ARCHITECTURES and name != CUSTOM


def build_network(
    model: str | nn.Module,
    form: Form,
    classes: int,
    mean: Tensor,
    deviation: Tensor,
    pretrained: bool = False,
) -> Network:
    """A network for inputs of this form, mean and deviation. Only a name gives fresh weights."""
    if isinstance(model, nn.Module):
        network = Network(*split_module(model, form, classes), mean, deviation)
        network.takes_integers = form.kind is Tokens
        return network
    if model == CUSTOM:
        raise InputError(f"model cannot be {CUSTOM!r}: pass the module itself, from Python.")
    if not form.kind.is_spatial and model != "mlp":
        raise InputError(f"model must be mlp for feature vectors, not {model!r}.")
    if model in ARCHITECTURES and ARCHITECTURES[model].takes_images == form.kind.is_spatial:
        if pretrained:
            raise InputError(f"{model} has no pretrained weights. Only timm's networks do.")
        body, width = ARCHITECTURES[model].build(form.shape)
    else:
        from anne.models.timm_models import timm_body

        body = timm_body(model, form.shape, pretrained)
        width = output_width(body, form, model)
    # Pooling and convolution are faster with channels last, on CPUs as on tensor cores.
    body = body.to(memory_format=torch.channels_last)
    return Network(body, nn.Linear(width, classes), mean, deviation)
