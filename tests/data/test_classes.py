import numpy as np
import pandas as pd
import pytest

from anne.data.labels.classes import as_labels, encode, find_classes, lookalike_notes
from anne.errors import InputError


def test_classes_come_in_natural_order_whatever_the_input_order():
    ordered = ["-1", 2, "007", "7", 10, "apple", "Bee", "class2", "class10", "NA"]
    for seed in range(5):
        shuffled = np.random.default_rng(seed).permutation(np.array([*ordered, None] * 2))
        assert find_classes(shuffled) == ordered


def test_numbers_match_their_text_but_other_spellings_stay_apart():
    labels = ["3", 3, 3.0, "3.0", np.int64(3), "007", 7, "NA", "nan", None, np.nan, pd.NA, " "]
    assert encode(labels, [3, "007", "NA"]).tolist() == [0] * 5 + [1, -1, 2] + [-1] * 5


def test_integers_as_programs_write_them():
    labels = ["12.00", f"{12:.18e}", "1.20E+01", "1.25e+01", "12e0", "012.0", "-0.0"]
    assert encode(labels, [12, 0]).tolist() == [0, 0, 0, -1, -1, -1, 1]


def test_an_accent_is_the_same_however_it_is_stored():
    assert find_classes(["caf\u00e9", "cafe\u0301", "cafe"]) == ["cafe", "caf\u00e9"]


def test_huge_integers_stay_distinct():
    labels = [2**63 - 1, 2**63 - 2]
    assert encode(labels, find_classes(labels)).tolist() == [1, 0]


def test_labels_become_plain_python_values():
    labels = as_labels([np.int8(1), 2.0, np.nan, np.str_("a"), b"b", "", pd.NA], "y")
    assert labels.tolist() == [1, 2, None, "a", "b", None, None]
    assert {type(label) for label in labels} == {int, str, type(None)}


@pytest.mark.parametrize("bad", [0.5, float("inf"), [1, 2], {"a": 1}])
def test_what_is_not_a_label_is_named_by_row(bad):
    with pytest.raises(InputError, match="y: row 1"):
        as_labels([1, bad], "y")


def test_lookalikes_are_reported():
    (note,) = lookalike_notes(["cat", "Cat", "dog", "dog ", "bird", None])
    assert "'Cat' and 'cat'; 'dog' and 'dog '" in note
    assert lookalike_notes(["cat", 3, "3", "03"]) == []
