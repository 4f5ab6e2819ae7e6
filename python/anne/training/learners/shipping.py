"""From the trained network to the model that a run ships."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from anne.methods.settings import Settings
from anne.models import Network
from anne.models.blend import blend
from anne.runtime.progress import counting
from anne.training.learners import constants
from anne.training.learners.auditing import Audited
from anne.training.learners.choice import RIVALS, choose, suitable_rivals
from anne.training.learners.lesson import Floats, Lesson, Rival
from anne.training.learners.telling import explain
from anne.training.learners.trust import Trust
from anne.training.splits import Split

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Blended:
    weights: dict[str, Tensor]  # on the CPU, for `blend_like`
    about: dict[str, Any]


def fit_blend(
    network: Network, train: Split, audited: Audited, trust: Trust, settings: Settings
) -> Blended:
    network = deepcopy(network).cpu().eval()
    inputs = (train.inputs.values - network.mean.numpy()) / network.deviation.numpy()
    weight = np.where(train.verified, constants.ANSWER_WEIGHT, 1).astype(np.float32)
    lesson = Lesson.of(inputs, trust.truth * weight[:, None], settings.seed)
    is_free = settings.learner == "auto"
    names = suitable_rivals(lesson, audited.is_table) if is_free else [str(settings.learner)]
    rivals = {}
    with counting("Fitting other learners", len(names)) as advance:
        for name in names:
            rivals[name] = RIVALS[name](lesson)
            advance(1)
    seen = logits_of(network, train.inputs.values[lesson.scored]).numpy()
    own = Rival(nn.Sequential(network.body, network.head), seen)
    choice = choose(lesson, train.labels, rivals, own, trust, settings.class_prior)
    bias, favour = (torch.tensor(v, dtype=torch.float32) for v in (choice.bias, choice.favour))
    ranked = sorted(choice.shares.items(), key=lambda item: -item[1])
    about = {
        "shares": {name: round(share, 2) for name, share in ranked},
        "held_out_loss": {name: round(lesson.loss(rivals[name].held_out), 4) for name in names},
        "rare_class_lift": round(choice.lift, 2),
        "audit_warnings": list(audited.warnings),
        "reason": explain(ranked, names, choice.lift, trust, audited, int(train.verified.sum())),
    }
    blended = blend(choice.members, bias, favour, network.mean, network.deviation)
    return Blended(blended.state_dict(), about)


@torch.no_grad()
def logits_of(network: Network, inputs: Floats) -> Tensor:
    parts = np.split(inputs, range(_ROWS_AT_ONCE, len(inputs), _ROWS_AT_ONCE))
    device = network.mean.device
    return torch.cat([network(torch.tensor(part, device=device)).cpu() for part in parts])
