import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anne_core import _inputs, _reference
from tests.core import cases


def checked(core, features, labels):
    result = core.fine(features, labels)
    _reference.check_fine(result, features, labels)
    return result


@given(
    kind=cases.kinds,
    n=cases.row_counts,
    d=cases.widths,
    seed=cases.seeds,
    classes=st.sampled_from([1, 4, 12]),
)
def test_any_input(core, kind, n, d, seed, classes):
    features, labels = _inputs.make(kind, n, d, seed, classes)
    checked(core, features, 10**12 - 7 * labels)


@pytest.mark.parametrize(("n", "d"), [*cases.EDGE_SHAPES, (20, 4096)])
def test_tile_edges(core, n, d):
    checked(core, *_inputs.make("relu", n, d, classes=1))


def test_an_eigenvalue_gap_of_one_percent(core):
    # Copies of orthonormal vectors: the eigenvalues are their counts, and the mean is no guide.
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((12, 12)))[0]
    features = np.repeat(basis, np.r_[100, 99, 99, 98, 95, 90, 80, 60, 40, 20, 5, 1], axis=0)
    features[::2] *= -1
    score = checked(core, features, np.zeros(len(features), int)).score
    np.testing.assert_allclose(score, np.arange(len(features)) < 100, atol=1e-4)


def test_zero_vectors_score_zero(core):
    features = np.array([[0.0, 0], [0, 0], [-3, -4], [0, 0]])
    score, direction = checked(core, features, np.array([2, 2, -1, -1]))
    assert score.tolist() == pytest.approx([0, 0, 1, 0])
    assert direction[0].tolist() == pytest.approx([0.6, 0.8])


def test_no_rows(core):
    assert core.fine(np.ones((0, 3)), np.ones(0, int)).direction.shape == (0, 3)
