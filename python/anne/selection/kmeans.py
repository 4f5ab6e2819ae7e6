"""K-means that repeats bit for bit.

scikit-learn's does not: its threads add their sums up in the order in which they finish.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

_STEPS = 20


def kmeans(points: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """The centres of `count` clusters, or of fewer where there are fewer distinct points."""
    centres = _spread_out(points, count, random)
    owner = None
    for _ in range(_STEPS):
        nearest = torch.addmm(centres.square().sum(1), points, centres.T, alpha=-2).argmin(dim=1)
        if owner is not None and torch.equal(nearest, owner):
            break
        owner = nearest
        # A product, unlike a scattered sum, adds in a fixed order on a GPU too.
        members = one_hot(owner, len(centres)).T.to(points.dtype)
        sizes = members.sum(dim=1, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes, centres)
    return centres


def _spread_out(points: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """The k-means++ start: each next centre is drawn by its squared distance to the others."""
    chosen = [int(random.integers(len(points)))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, (points - points[chosen[-1]]).square_().sum(dim=1).cpu().numpy())
        if not gaps.any():
            break
        chosen.append(int(random.choice(len(points), p=gaps / gaps.sum())))
    return points[chosen]
