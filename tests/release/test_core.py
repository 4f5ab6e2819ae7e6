"""The documented calls of `anne_core`: their arguments by position and name, and their results."""

import numpy as np
import pytest
import torch

import anne_core
from tests.release.support import assert_keys, clusters

FEATURES, TRUTH = clusters()
GIVEN = np.r_[1, TRUTH[1:]]
UNIT = FEATURES / np.linalg.norm(FEATURES, axis=1, keepdims=True)

# The arguments in order, and the name and type of each result.
CALLS = {
    "aknn": (
        {"features": FEATURES, "labels": GIVEN, "kmin": 5},
        {"clean": "bool", "predicted": "int64", "k": "int32"}
        | {"radius": "float32", "support": "float32"},
    ),
    "knn": ({"features": FEATURES, "k": 4}, {"similarity": "float32", "index": "int64"}),
    "fine": ({"features": FEATURES, "labels": GIVEN}, {"score": "float32", "direction": "float32"}),
    "otsu": (
        {"values": np.array([0.1, 0.2, 0.8, 0.9])},
        {"threshold": "float64", "low_mean": "float64", "high_mean": "float64"},
    ),
    "cosine_similarity": ({"a": FEATURES, "b": FEATURES[:5]}, "float32"),
    "rank_signature": ({"features": FEATURES, "r": 2}, "int64"),
    "rank_match": ({"features": FEATURES, "r": 2}, "bool"),
}


def as_tensor(value):
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("name", CALLS)
def test_a_call_keeps_its_arguments_and_results(name):
    call, (arguments, types) = getattr(anne_core, name), CALLS[name]
    assert name in anne_core.__all__
    by_position = call(*arguments.values())
    by_name = call(**{key: as_tensor(value) for key, value in arguments.items()})
    if isinstance(types, str):
        results = [(by_position, by_name, types)]
    else:
        named_results = [getattr(by_name, field) for field in types]
        results = zip(by_position, named_results, types.values(), strict=True)
    for array, tensor, dtype in results:
        assert array.dtype == dtype
        np.testing.assert_array_equal(array, tensor.numpy())


def test_aknn_takes_every_keyword():
    vote = anne_core.aknn(
        FEATURES, GIVEN, [9, 9], rows=[3, 0], kmax=7, include_self=True, balance=True, progress=id
    )
    assert vote.clean.tolist() == [True, False]
    assert vote.predicted.tolist() == [0, 0]
    assert vote.k.tolist() == [7, 7]


def test_knn_takes_every_keyword():
    found = anne_core.knn(FEATURES, 1, queries=FEATURES[[5, 2]], progress=id)
    assert found.index.tolist() == [[5], [2]]


def test_the_values_are_the_documented_ones():
    similarity = anne_core.cosine_similarity(FEATURES, FEATURES[:5])
    np.testing.assert_allclose(similarity, UNIT @ UNIT[:5].T, atol=1e-5)
    score, direction = anne_core.fine(FEATURES, GIVEN)
    np.testing.assert_allclose(score, (UNIT * direction[GIVEN]).sum(axis=1) ** 2, atol=1e-4)
    split = anne_core.otsu(np.array([0.1, 0.2, 0.8, 0.9]))
    assert tuple(split) == pytest.approx((0.201, 0.15, 0.85))
    assert anne_core.rank_signature(FEATURES, 1)[:, 0].tolist() == TRUTH.tolist()
    np.testing.assert_array_equal(anne_core.rank_match(FEATURES, 1), np.equal.outer(TRUTH, TRUTH))


def test_build_info_follows_the_threads_and_the_instruction_set(monkeypatch):
    before = anne_core.build_info()
    assert_keys(before, "version simd available_simd threads cuda_targets")
    monkeypatch.setenv("ANNE_SIMD", "scalar")
    anne_core.set_num_threads(n=3)
    try:
        assert anne_core.build_info().items() >= {"threads": 3, "simd": "scalar"}.items()
    finally:
        anne_core.set_num_threads(before["threads"])


def test_bad_arguments_raise_the_documented_errors():
    with pytest.raises(ValueError):
        anne_core.knn(FEATURES, len(FEATURES))
    with pytest.raises(TypeError):
        anne_core.knn("features", 1)
