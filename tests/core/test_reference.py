"""The checks allow for near ties. They must still reject what is wrong."""

import numpy as np
import pytest

import anne_core
from anne_core import _inputs, _reference

FEATURES, LABELS = _inputs.make("embeddings", 60, 8)


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("clean", np.logical_not),
        ("predicted", lambda label: (label + 1) % 5),
        ("k", lambda k: k + 1),
        ("k", lambda k: k - 1),
        ("radius", lambda radius: round(radius - 0.01, 2)),
        ("support", lambda support: support + 1e-4),
    ],
)
def test_one_wrong_entry_of_a_vote_fails(field, spoil):
    vote = anne_core.aknn(FEATURES, LABELS, 7)
    getattr(vote, field)[31] = spoil(getattr(vote, field)[31])
    with pytest.raises(_reference.MismatchError, match="row 31"):
        _reference.check_aknn(vote, FEATURES, LABELS, 7)


def test_a_missed_neighbour_fails():
    found = [np.delete(part, 4, axis=1) for part in anne_core.knn(FEATURES, 6)]
    with pytest.raises(_reference.MismatchError, match="not the k best"):
        _reference.check_knn(found, FEATURES, 5)


def test_the_wrong_copy_fails():
    found = np.ones((1, 2), np.float32), np.array([[0, 2]])
    with pytest.raises(_reference.MismatchError, match="lower copy"):
        _reference.check_knn(found, np.ones((3, 2)), 2, np.ones((1, 2)))


def test_the_second_eigenvector_fails():
    features = np.array([[1.0, 0], [1, 0], [0, 1]])
    with pytest.raises(_reference.MismatchError, match="not dominant"):
        _reference.check_fine((np.array([0.0, 0, 1]), features[2:]), features, np.zeros(3))
