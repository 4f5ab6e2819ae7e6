import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anne_core import _inputs, _reference
from tests.core import cases


def check(core, features, k, queries=None):
    result = core.knn(features, k, queries=queries)
    _reference.check_knn(result, features, k, queries, cases.TIGHT)


@pytest.mark.parametrize(("n", "d"), cases.EDGE_SHAPES)
def test_tile_edges(core, n, d):
    features, _ = _inputs.make("embeddings", 2 * n, d)
    check(core, features[:n], min(n, 7), features[n:])


@pytest.mark.parametrize(("kind", "n", "d"), cases.STRAINING)
def test_inputs_that_strain_the_screen(core, kind, n, d):
    check(core, _inputs.make(kind, n, d)[0], 30)


@given(kind=cases.kinds, n=cases.row_counts, d=cases.widths, seed=cases.seeds, data=st.data())
def test_any_k_and_queries(core, kind, n, d, seed, data):
    features, _ = _inputs.make(kind, n + 1, d, seed)
    queries = None
    if data.draw(st.booleans()):
        queries, _ = _inputs.make(data.draw(cases.kinds), data.draw(cases.row_counts), d, seed + 1)
    check(core, features, data.draw(st.integers(1, n)), queries)


def test_every_candidate(core):
    check(core, _inputs.make("gaussian", 300, 8)[0], 299)


def test_copies_come_in_order_of_index(core):
    found = core.knn(np.full((300, 3), 0.3), 3)
    assert found.index[[0, 1, 299]].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 2]]
    assert set(found.similarity.ravel()) == {1}


def test_queries_of_another_type_find_themselves(core):
    features = _inputs.make("gaussian", 70, 16)[0].astype(np.float16)
    found = core.knn(features, 1, queries=features.astype(np.float64))
    assert found.index[:, 0].tolist() == list(range(70))


def test_no_queries(core):
    assert core.knn(np.ones((4, 2)), 3, queries=np.ones((0, 2))).index.shape == (0, 3)
