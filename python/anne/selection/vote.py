"""The neighbours' vote, with the rows shared among processes."""

from typing import Any

import torch
from torch import Tensor

import anne_core
from anne.runtime.processes import ProcessGroup


def vote(
    process_group: ProcessGroup,
    features: Tensor,
    labels: Tensor,
    kmin: Tensor | int,
    rows: Tensor | None,
    **rules: Any,
) -> tuple[Tensor, Tensor]:
    """Whether each row's label wins `anne_core.aknn`, and how many voted."""
    rows = torch.arange(len(features), device=features.device) if rows is None else rows
    own = process_group.share(len(rows))
    kmin = kmin if isinstance(kmin, int) else kmin[own]
    verdict = anne_core.aknn(features, labels, kmin, rows=rows[own], **rules)
    return process_group.gather(verdict.clean, len(rows)), process_group.gather(
        verdict.k, len(rows)
    )
