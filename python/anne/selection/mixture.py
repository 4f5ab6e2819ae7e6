"""Two-component Gaussian mixtures in one dimension, fitted to many groups at once."""

import math

import torch
from torch import Tensor

from anne.selection.exact import widen

_EM_STEPS = 10  # as FINE has it; running to convergence keeps fewer samples
_SMALLEST_GROUP = 5


def upper_posterior(
    values: Tensor, groups: Tensor, tolerance: float = 1e-6, variance_floor: float = 1e-6
) -> Tensor:
    """Each value's posterior for the component with the higher mean, in its group's mixture.

    It is NaN throughout a group that cannot be split: fewer than five values, or all equal.
    """
    values = widen(values)
    _, group, sizes = torch.unique(groups, return_inverse=True, return_counts=True)

    def total(terms: Tensor) -> Tensor:
        return terms.new_zeros(len(sizes), *terms.shape[1:]).index_add_(0, group, terms)

    upper = _two_means(values, group, sizes)
    splittable = (sizes >= _SMALLEST_GROUP) & (total(upper.long()) > 0)

    column = values[:, None]
    responsibility = torch.stack([~upper, upper], dim=1).to(values.dtype)
    posterior = torch.full_like(values, math.nan)
    likelihood = values.new_full(sizes.shape, -math.inf)
    running, converged = splittable, torch.zeros_like(splittable)
    for _ in range(_EM_STEPS + 1):  # the first turn only makes the start into a mixture
        mass = total(responsibility) + 1e-15
        mean = total(responsibility * column) / mass
        squares = (column - mean[group]).square()
        variance = total(responsibility * squares) / mass + variance_floor
        log_peak = (mass / sizes[:, None]).log() - 0.5 * (2 * math.pi * variance).log()
        log_joint = log_peak[group] - 0.5 * squares / variance[group]
        log_density = torch.logaddexp(log_joint[:, 0], log_joint[:, 1])
        responsibility = (log_joint - log_density[:, None]).exp()

        of_higher = responsibility.gather(1, mean.argmax(dim=1)[group, None])[:, 0]
        posterior = torch.where(running[group], of_higher, posterior)
        # A group that converges takes one more step and then stands, as in scikit-learn.
        running = running & ~converged
        previous, likelihood = likelihood, total(log_density) / sizes
        converged = (likelihood - previous).abs() < tolerance
    return posterior


def _two_means(values: Tensor, group: Tensor, sizes: Tensor) -> Tensor:
    """Whether each value lies in the upper cluster of its group's best 2-means split.

    In one dimension the best split is a cut of the sorted values, so trying every cut finds it
    exactly, and no seed is needed.
    """
    order = values.argsort()
    order = order[group[order].argsort(stable=True)]
    ordered, owner = values[order], group[order]
    per_group = values.new_zeros(len(sizes))

    below = (
        torch.arange(1, len(values) + 1, device=values.device) - (sizes.cumsum(0) - sizes)[owner]
    )
    above = sizes[owner] - below
    # Centred, each group sums to zero, so one running sum serves them all.
    centred = ordered - (per_group.index_add(0, owner, ordered) / sizes)[owner]
    gain = torch.where(above > 0, centred.cumsum(0).square() / (below * above), -1)

    best = per_group.scatter_reduce(0, owner, gain, "amax", include_self=False)
    cuts = torch.where(gain == best[owner], ordered, math.inf)
    return values > per_group.scatter_reduce(0, owner, cuts, "amin", include_self=False)[group]
