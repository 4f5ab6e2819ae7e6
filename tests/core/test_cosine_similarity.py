import numpy as np
import pytest
from hypothesis import given

from anne_core import _inputs, _reference
from tests.core import cases


def check(core, a, b):
    _reference.check_cosine_similarity(core.cosine_similarity(a, b), a, b)


@pytest.mark.parametrize(("n", "d"), [*cases.EDGE_SHAPES, (2049, 3), (33, 4096)])
def test_tile_edges(core, n, d):
    features, _ = _inputs.make("relu", n, d)
    check(core, features, features[:35])
    check(core, features[:9], features)


@given(kind=cases.kinds, n=cases.row_counts, m=cases.row_counts, d=cases.widths, seed=cases.seeds)
def test_any_input(core, kind, n, m, d, seed):
    features, _ = _inputs.make(kind, n + m, d, seed)
    check(core, features[:n], features[n:])


@pytest.mark.parametrize("d", [4095, 65536])
def test_rounding_does_not_pile_up_over_many_equal_terms(core, d):
    a = np.ones((2, d), np.float32)
    a[1, ::3] = 0.7
    check(core, a, a)


def test_never_past_one(core):
    features, _ = _inputs.make("gaussian", 100, 33)
    assert np.abs(core.cosine_similarity(features, np.r_[features, -features])).max() == 1


def test_empty_sides(core):
    assert core.cosine_similarity(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)
    assert core.cosine_similarity(np.ones((2, 3)), np.ones((0, 3))).shape == (2, 0)
