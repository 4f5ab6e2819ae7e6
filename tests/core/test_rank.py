import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anne_core import _inputs, _reference
from tests.core import cases


def check(core, features, r):
    _reference.check_rank_signature(core.rank_signature(features, r), features, r)
    _reference.check_rank_match(core.rank_match(features, r), features, r)


@given(kind=cases.kinds, n=cases.row_counts, d=cases.widths, seed=cases.seeds, data=st.data())
def test_any_input(core, kind, n, d, seed, data):
    check(core, _inputs.make(kind, n, d, seed)[0], data.draw(st.integers(1, min(d, 6))))


@pytest.mark.parametrize(("n", "d"), cases.EDGE_SHAPES)
def test_tile_edges(core, n, d):
    check(core, _inputs.make("collapsed", n, d)[0], min(d, 3))


@pytest.mark.parametrize("r", [33, 69, 70])
def test_long_signatures(core, r):
    check(core, _inputs.make("sparse", 9, 70)[0], r)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_nan_ranks_last_and_zeros_tie(core, dtype):
    features = np.array(
        [[np.nan, -np.inf, np.nan, np.inf], [-0.0, -0.0, 0, 0], [np.nan] * 4], dtype
    )
    assert core.rank_signature(features, 2).tolist() == [[1, 3], [0, 1], [0, 1]]
    assert core.rank_match(features, 2).tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]


def test_float64_keeps_its_precision(core):
    assert core.rank_signature(np.array([[1, 1 + 1e-12]]), 1).tolist() == [[1]]


def test_no_rows(core):
    assert core.rank_match(np.ones((0, 3)), 2).shape == (0, 0)
