import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_limits

import anne_core
from anne import InputError, find_label_errors
from anne.auditing.label_errors import estimate_label_errors
from anne.crossfit.space import NEIGHBOURS
from tests.noise.samples import blobs, scramble

pytestmark = pytest.mark.filterwarnings("ignore::anne.noise.caveats.LabelErrorWarning")


@pytest.mark.parametrize(
    "spell",
    [
        lambda given: given * -(2**60),
        lambda given: given.astype(float),
        lambda given: torch.tensor(given),
        lambda given: np.array(["NA", "007", "z", "a"])[given],
        lambda given: [["x", 1, "y", 7][label] for label in given],
        lambda given: pd.Categorical.from_codes(given, ["d", "c", "b", "a", "unused"]),
    ],
)
def test_the_spelling_of_labels_changes_nothing(spell):
    features, truth, _ = blobs(150)
    given = scramble(truth, 0.2)
    plain, found = find_label_errors(features, given), find_label_errors(features, spell(given))
    assert found["error_probability"].equals(plain["error_probability"])
    expected = spell(plain["suggested_label"].to_numpy().copy())
    assert found["suggested_label"].tolist() == list(expected)


def test_a_series_keeps_its_index_and_categories():
    features, truth, _ = blobs(100)
    labels = pd.Series(np.array(list("abcd"))[truth], index=range(300, 200, -1), dtype="category")
    found = find_label_errors(pd.DataFrame(features), labels)
    assert found["given_label"].equals(labels)
    assert found["suggested_label"].equals(labels)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
@pytest.mark.parametrize("classes", [4, 40])
def test_a_missing_label_gets_a_suggestion_and_no_verdict(gap, classes):
    features, truth, _ = blobs(800, classes, apart=3)
    found = find_label_errors(features, [gap] * 300 + truth[300:].tolist())
    assert found["suggested_label"].tolist() == truth.tolist()
    assert found["given_label"].dtype == "Int64"
    for column in ("given_label", "error_probability"):
        assert found[column].isna().tolist() == [True] * 300 + [False] * 500
    assert not found["is_error"].any()


def test_unlabelled_rows_change_little_for_the_labelled_ones():
    features, truth, _ = blobs(2400, apart=0.4, width=100)
    given = scramble(truth, 0.2)[:300].tolist()
    alone = find_label_errors(features[:300], given)["error_probability"]
    among = find_label_errors(features, given + [None] * 2100)["error_probability"]
    assert (among[:300] - alone).abs().mean() < 0.02


def test_labels_that_are_all_different_are_not_accused():
    assert not find_label_errors(blobs(300)[0], np.arange(300))["is_error"].any()


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ([0, 1, 2, 3], None),
        (["B", "a", "c10", "c2"], None),
        (["z", "y", "x", "w"], ["z", "y", "x", "w"]),
        ([40, 10, 30, 20], np.array([40, 10, 30, 20])),
    ],
)
@pytest.mark.parametrize("paired", [False, True])
def test_probs_serve_where_the_features_say_nothing(names, classes, paired):
    features, truth, exact = blobs()
    flipped = np.random.default_rng(1).random(len(truth)) < 0.25
    given = (truth + flipped) % 4 if paired else scramble(truth, 0.2)
    # As a model would have learned them from the given labels.
    probs = 0.75 * exact + 0.25 * np.roll(exact, 1, axis=1) if paired else 0.75 * exact + 0.0625
    noise = np.random.default_rng(2).normal(size=features.shape)
    found = find_label_errors(noise, np.array(names)[given], probs, classes=classes)
    assert (found["suggested_label"] == np.array(names)[truth]).mean() > 0.98


def test_probs_may_be_hard_and_have_a_column_that_no_label_uses():
    features, truth, _ = blobs()
    given = scramble(truth, 0.2) + 1
    found = find_label_errors(features, given, np.eye(6)[truth + 1])
    assert found["suggested_label"].tolist() == (truth + 1).tolist()


@pytest.mark.parametrize(("rows", "records"), [(4500, False), (400, True)])
def test_results_repeat_on_any_number_of_threads_and_leave_the_input_alone(rows, records):
    features, truth, _ = blobs(rows, 2, apart=0.4, width=40)
    features = features.astype(np.float32)
    features.flags.writeable = False
    given = scramble(truth, 0.2)
    with threadpool_limits(1):
        alone = estimate_label_errors(features, given, records=records).frame
    with threadpool_limits(3):
        searched = estimate_label_errors(
            features, given, neighbours=anne_core.knn(features, NEIGHBOURS), records=records
        )
    assert searched.frame.equals(alone)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x * 1e200,
        lambda x: x * 1e-200,
        lambda x: x + 1e9,
        lambda x: x.astype(np.float16),
        lambda x: (x * 10 + 128).astype(np.uint8),
        lambda x: x.tolist(),
        lambda x: np.repeat(x, 40, axis=1),
        lambda x: torch.tensor(x, dtype=torch.bfloat16, requires_grad=True),
    ],
)
def test_features_of_any_type_and_scale(convert):
    features, truth, _ = blobs(200, apart=2)
    found = find_label_errors(convert(features), scramble(truth, 0.1))
    assert found["suggested_label"].tolist() == truth.tolist()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=25, derandomize=True, deadline=None)
@for_any(
    records=st.booleans(),
    labels=st.lists(st.integers(0, 3) | st.none(), min_size=0, max_size=12),
    width=st.integers(1, 3),
    values=st.integers(1, 4),
    columns=st.sampled_from([None, 4, 40]),
)
def test_tiny_and_degenerate_input_gives_probabilities(records, labels, width, values, columns):
    labels, rng = [*labels, 0], np.random.default_rng(0)
    probs = columns and rng.dirichlet(np.ones(columns), len(labels))
    features = rng.integers(values, size=(len(labels), width))
    found = estimate_label_errors(features, labels, probs, records=records).frame
    assert found["error_probability"].between(0, 1).tolist() == [x is not None for x in labels]
    assert found["suggested_label"].isin(range(columns) if columns else labels).all()


EVEN = np.full((4, 2), 0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.ones(4)}, "features must have a row per sample"),
        ({"features": np.ones((0, 2))}, "features must have a row per sample"),
        ({"features": [["a"]] * 4}, "features must be a matrix of numbers"),
        ({"features": [[1], [1, 2], [1], [1]]}, "features must be a matrix of numbers"),
        ({"features": sparse.eye_array(4)}, "features is sparse"),
        ({"features": [[0], [1], [np.inf], [np.nan]]}, "features holds NaN or infinity in row 2"),
        ({"labels": [0, 1]}, "labels has 2 entries, but features has 4 rows"),
        ({"labels": np.eye(4)}, "labels must have one dimension"),
        ({"labels": [0, 1, 0.5, 1]}, "labels: row 2"),
        ({"labels": [None] * 4}, "labels has no value in any row"),
        ({"probs": EVEN[:3]}, "probs has 3 rows, but features has 4"),
        ({"probs": EVEN - 1}, "not logits"),
        ({"probs": EVEN * 0}, "probability 0 in row 0"),
        ({"probs": EVEN, "labels": [1, 2, 1, 2]}, "2 in row 1, but probs has the columns 0 to 1"),
        ({"probs": EVEN, "labels": list("abca")}, "probs has 2 columns for 3 classes"),
        ({"probs": EVEN, "classes": [0, 1, 2]}, "probs has 2 columns for 3 classes"),
        ({"classes": [0, 0]}, "classes names a label twice"),
        ({"classes": [0, None]}, "classes has no value in row 1"),
        ({"classes": [0, 2]}, "1 in row 1, which is not among classes"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        find_label_errors(**{"features": np.eye(4), "labels": [0, 1, 0, 1]} | change)
