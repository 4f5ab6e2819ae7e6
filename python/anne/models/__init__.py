"""Networks, found by name."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from anne.data.inputs.features import Tokens
from anne.data.inputs.network import Form
from anne.data.inputs.sequences import TokenSequences
from anne.errors import InputError
from anne.models.foreign import output_width, split_module
from anne.models.mlp import mlp
from anne.models.network import Network
from anne.models.pair import NetworkPair
from anne.models.preact_resnet import preact_resnet18
from anne.models.small_cnn import small_cnn
from anne.models.transformers_models import text_classifier
from anne.models.vgg import small_linear, vgg19_bn

__all__ = ["Network", "build_network"]


class Architecture(NamedTuple):
    # From the shape of one input, (d,) or (C, H, W), to a body and the width of its features.
    build: Callable[[tuple[int, ...]], tuple[nn.Module, int]]
    takes_images: bool
    head: Callable[[int, int], nn.Linear] = nn.Linear


ARCHITECTURES = {
    "mlp": Architecture(mlp, takes_images=False),
    "small-cnn": Architecture(small_cnn, takes_images=True),
    "preact-resnet18": Architecture(preact_resnet18, takes_images=True),
    "vgg19-bn": Architecture(vgg19_bn, takes_images=True, head=small_linear),
    # What stored runs have under the two names above: see storage/upgrade.py.
    "preact-resnet18-v1": Architecture(partial(preact_resnet18, v1=True), takes_images=True),
    "vgg19-bn-v1": Architecture(partial(vgg19_bn, grid=2), takes_images=True),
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
    pair: bool = False,
) -> Network:
    """A network for inputs of this form, mean and deviation. Only a name gives fresh weights."""
    if pair:
        models = model, deepcopy(model)
        return NetworkPair(
            *(build_network(each, form, classes, mean, deviation, pretrained) for each in models)
        )
    if isinstance(model, str) and model != CUSTOM and form.kind is TokenSequences:
        if model in ARCHITECTURES:
            raise InputError(
                "Token ids need a model of transformers: pass it, or its name, as model."
            )
        model = text_classifier(model, classes)
    if isinstance(model, nn.Module):
        network = Network(*split_module(model, form, classes), mean, deviation)
        network.takes_integers = form.kind in (Tokens, TokenSequences)
        return network
    if model == CUSTOM:
        raise InputError(f"model cannot be {CUSTOM!r}: pass the module itself, from Python.")
    if not form.kind.is_spatial and model != "mlp":
        raise InputError(
            f"model must be mlp for feature vectors, not {model!r}. To fine-tune a text model on a "
            "table, name its --text-column."
        )
    if model in ARCHITECTURES and ARCHITECTURES[model].takes_images == form.kind.is_spatial:
        if pretrained:
            raise InputError(f"{model} has no pretrained weights. Only timm's networks do.")
        (body, width), head = ARCHITECTURES[model].build(form.shape), ARCHITECTURES[model].head
    else:
        from anne.models.timm_models import timm_body

        body = timm_body(model, form.shape, pretrained)
        width, head = output_width(body, form, model), nn.Linear
    # Pooling and convolution are faster with channels last, on CPUs as on tensor cores.
    body = body.to(memory_format=torch.channels_last)
    return Network(body, head(width, classes), mean, deviation)
