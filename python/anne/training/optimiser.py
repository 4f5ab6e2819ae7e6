"""The optimiser, its learning rates, and its state as a checkpoint keeps it."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.optim import Optimizer

from anne.methods.settings import Settings
from anne.objectives.base import Objective

# From torch's name for a part of a parameter's state to its prefix in a checkpoint.
_PARTS = {
    "momentum_buffer": "momentum",
    "exp_avg": "first_moment",
    "exp_avg_sq": "second_moment",
    "step": "step",
}


def build_optimiser(objective: Objective, settings: Settings, fused: bool) -> Optimizer:
    if settings.optimiser == "adamw":
        return torch.optim.AdamW(
            objective.named_parameters(),
            lr=settings.lr,
            betas=(settings.momentum, 0.999),
            weight_decay=settings.weight_decay,
            fused=next(objective.parameters()).device.type in ("cpu", "cuda"),
        )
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


def optimiser_state(optimiser: Optimizer) -> dict[str, Tensor]:
    """By part and parameter name, for those that have had a gradient."""
    return {
        f"{_PARTS[part]}.{name}": value
        for name, parameter in _named(optimiser)
        for part, value in optimiser.state.get(parameter, {}).items()
        if value is not None
    }


def restore_optimiser(optimiser: Optimizer, state: Mapping[str, Tensor]) -> None:
    """`load_state_dict` would not give a buffer its parameter's layout, on which sums depend."""
    for name, parameter in _named(optimiser):
        for part, prefix in _PARTS.items():
            if (value := state.get(f"{prefix}.{name}")) is not None:
                like = value if part == "step" else parameter
                buffer = torch.empty_like(like, device=parameter.device).copy_(value)
                optimiser.state[parameter][part] = buffer


def _named(optimiser: Optimizer) -> Iterable[tuple[str, Tensor]]:
    (group,) = optimiser.param_groups
    return zip(group["param_names"], group["params"], strict=True)
