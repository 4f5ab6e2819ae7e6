"""From a problem and the user's choices to a network, its feeds and its trainer."""

from typing import Any

import torch
from torch import Tensor, nn

from anne.data.dataset import Inputs, kind_of
from anne.data.readers.torch_datasets import float_shape
from anne.feeding.feeds import Feeds, open_feeds
from anne.methods.settings import Settings, input_choices, input_shape, resolve
from anne.models import CUSTOM, build_network, is_from_timm
from anne.runtime.processes import Team
from anne.training.problem import Problem
from anne.training.subsets import SubsetTrainer
from anne.training.trainer import Stream, Trainer, seeded_torch


def set_up(
    problem: Problem,
    choices: dict[str, Any],
    module: nn.Module | None,
    device: torch.device,
    team: Team,
) -> tuple[Trainer, Feeds, tuple[int, ...]]:
    inputs, classes = problem.train.samples.inputs, len(problem.classes)
    choices = input_choices(choices, inputs)
    shape = input_shape(inputs, choices.get("image_size"))
    settings = resolve(choices, shape, len(inputs), classes, device)
    scored = {name: split.samples.inputs for name, split in problem.scored.items()}
    feeds = open_feeds(inputs, scored, shape, settings, device)
    problem.notes += feeds.notes
    if settings.warmup >= settings.epochs and settings.method != "ce":
        problem.notes.append(
            f"Every epoch is warm-up, as warmup is {settings.warmup}. Lower it with --set warmup=N."
        )
    model = settings.model if module is None else module
    scaling = _scaling(inputs, settings, feeds)
    loop = SubsetTrainer if (settings.epoch_samples or len(inputs)) < len(inputs) else Trainer
    with seeded_torch(device, settings.seed, Stream.WEIGHTS):
        network = build_network(model, shape, classes, *scaling, settings.pretrained)
        labels = torch.tensor(problem.train.labels, device=device)
        return loop(network, feeds.train, labels, settings, team), feeds, shape


def _scaling(inputs: Inputs, settings: Settings, feeds: Feeds) -> tuple[Tensor, Tensor]:
    """The mean and deviation with which the network standardises its input."""
    is_features = kind_of(inputs) == "features"
    if float_shape(inputs) or (is_features and settings.model == CUSTOM):
        # The caller's own will do.
        return torch.zeros_like(feeds.mean), torch.ones_like(feeds.mean)
    if settings.pretrained and is_from_timm(settings.model) and not is_features:
        from anne.models.timm_models import pretrained_scaling

        mean, deviation = pretrained_scaling(settings.model)
        if mean.shape == feeds.mean.shape:
            return mean, deviation
    return feeds.mean, feeds.deviation
