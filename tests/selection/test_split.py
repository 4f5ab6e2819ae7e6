import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

import anne
from anne.selection.split import split_by_confidence


def criterion(values, threshold):
    sets = values[values < threshold], values[values >= threshold]
    if not all(map(len, sets)):
        return -1
    between = sum(len(part) * (part.mean() - values.mean()) ** 2 for part in sets)
    return between / sum(len(part) * part.std() for part in sets)


@given(st.integers(0, 1000), st.integers(4, 200))
def test_otsu_on_deviations_takes_the_lowest_best_threshold(seed, count):
    values = np.random.default_rng(seed).beta(3, 1, count)
    expected = np.argmax([criterion(values, step / 1000) for step in range(1001)]) / 1000
    split = split_by_confidence(torch.tensor(values), "deviation")
    high = values >= expected
    assert split.threshold == expected and split.high.tolist() == high.tolist()
    means = np.where(high, values[high].mean(), values[~high].mean())
    assert split.hard.tolist() == (values < means).tolist()


@pytest.mark.parametrize(("values", "high"), [([0.5] * 3, [0, 0, 0]), ([0.2, 0.2, 1], [0, 0, 1])])
def test_sets_without_any_spread(values, high):
    assert split_by_confidence(torch.tensor(values), "deviation").high.tolist() == high


def test_only_released_uses_deviations():
    random = np.random.default_rng(0)
    top = 0.5 + random.beta(3, 1, 300) / 2
    arguments = random.normal(size=(300, 4)), np.arange(300) % 2, np.stack([top, 1 - top], 1)
    paper, auto, released = (
        anne.select(*arguments, variant=name).threshold for name in ("paper", "auto", "released")
    )
    assert paper == auto < released == anne.select(*arguments, otsu="deviation").threshold


def test_dividemix_divides_as_its_authors_mixture_does():
    random = np.random.default_rng(0)
    loss = np.r_[random.gamma(2, 0.15, 300), random.normal(2.5, 0.6, 200).clip(0.1)]
    probs = np.stack([np.exp(-loss), 1 - np.exp(-loss)], 1)
    selection = anne.select(probs, np.zeros(500, int), probs, "dividemix")
    scaled = ((loss - loss.min()) / np.ptp(loss))[:, None]
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0).fit(scaled)
    expected = mixture.predict_proba(scaled)[:, mixture.means_.argmin()]
    np.testing.assert_allclose(selection.clean_probability, expected, atol=0.01)
    assert (selection.clean == (selection.clean_probability > 0.5)).all()
    assert not selection.relabelled.any()
