"""SGD, its learning rates, and its state as a checkpoint keeps it."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from anne.methods.settings import Settings
from anne.objectives.base import Objective


def build_optimiser(objective: Objective, settings: Settings, fused: bool) -> torch.optim.SGD:
    optimiser = torch.optim.SGD(
        objective.named_parameters(),
        lr=settings.lr,
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        fused=fused,
        foreach=not fused,
    )
    if fused and settings.momentum:
        # Left to make these itself, the fused step fails on heads that join after the warm-up, and
        # leaves them unset if loss scaling skips the first step.
        for parameter in objective.parameters():
            if parameter.requires_grad:
                optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimiser


def stepped_lr(settings: Settings, epoch: int) -> float:
    return settings.lr * settings.lr_step_factor ** sum(epoch >= n for n in settings.lr_steps or ())


def cosine_lr(settings: Settings, epoch: int) -> float:
    fall = (1 - math.cos(math.pi * epoch / settings.epochs)) / 2
    return settings.lr * (1 - fall * (1 - settings.final_lr_share))


def momenta(optimiser: torch.optim.SGD) -> dict[str, Tensor]:
    """By parameter name, for those that have had a gradient."""
    saved = optimiser.state_dict()
    names = saved["param_groups"][0]["param_names"]
    buffers = {names[at]: state.get("momentum_buffer") for at, state in saved["state"].items()}
    return {name: buffer for name, buffer in buffers.items() if buffer is not None}


def restore_momenta(optimiser: torch.optim.SGD, buffers: Mapping[str, Tensor]) -> None:
    """`load_state_dict` would not give a buffer its parameter's layout, on which sums depend."""
    (group,) = optimiser.param_groups
    for name, parameter in zip(group["param_names"], group["params"], strict=True):
        if name in buffers:
            buffer = torch.empty_like(parameter).copy_(buffers[name])
            optimiser.state[parameter]["momentum_buffer"] = buffer
