import warnings

import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from anne.selection.mixture import upper_posterior


def reference(values):
    """scikit-learn's EM, from the 2-means split found by trying every cut."""

    def spread(cut):
        return sum(part.var() * len(part) for part in (values[values <= cut], values[values > cut]))

    cut = min(np.unique(values)[:-1], key=spread)
    parts = values[values <= cut], values[values > cut]
    mixture = GaussianMixture(
        2,
        max_iter=10,
        tol=1e-6,
        init_params="random",
        weights_init=[len(part) / len(values) for part in parts],
        means_init=[[part.mean()] for part in parts],
        precisions_init=[[[1 / (part.var() + 1e-6)]] for part in parts],
    )
    with warnings.catch_warnings(action="ignore"):
        mixture.fit(values[:, None])
    return mixture.predict_proba(values[:, None])[:, mixture.means_.argmax()]


@pytest.mark.parametrize("seed", range(6))
def test_every_group_matches_its_own_scikit_learn_fit(seed):
    random = np.random.default_rng(seed)
    samples = {
        -7: random.beta(8, 2, 300),
        0: np.r_[random.normal(0.2, 0.03, 40), random.normal(0.8, 0.03, 90)],
        3: random.random(5),
        4: random.integers(0, 4, 60) / 4,
        10**12: 1 - random.exponential(1e-3, 120),
    }
    values = np.concatenate(list(samples.values()))
    groups = np.repeat(list(samples), [len(part) for part in samples.values()])
    order = random.permutation(len(values))
    values, groups = values[order], groups[order]

    posterior = upper_posterior(torch.tensor(values), torch.tensor(groups)).numpy()

    for group in samples:
        members = groups == group
        np.testing.assert_allclose(posterior[members], reference(values[members]), atol=1e-6)


def test_small_and_constant_groups_are_not_split():
    values = torch.tensor([0.1, 0.2, 0.8, 0.9] + [0.3] * 7 + [0.5] + [0.1, 0.1, 0.9, 0.9, 0.9])
    groups = torch.tensor([0] * 4 + [1] * 7 + [2] + [3] * 5)
    posterior = upper_posterior(values, groups)
    assert posterior[:12].isnan().all()
    assert posterior[12:].tolist() == pytest.approx([0, 0, 1, 1, 1])
