import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anne_core import _reference
from tests.core import cases


@given(
    n=st.sampled_from([*cases.ROW_EDGES, 5000]),
    seed=cases.seeds,
    decimals=st.sampled_from([1, 3, 9]),
    dtype=st.sampled_from([np.float16, np.float32, np.float64]),
)
def test_any_values(core, n, seed, decimals, dtype):
    values = np.random.default_rng(seed).beta(0.8, 0.4, n).round(decimals).astype(dtype)
    _reference.check_otsu(core.otsu(values), values)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.1, 0.2, 0.9], (0.201, 0.15, 0.9)),
        ([0.2, 0.5, 0.8], (0.201, 0.2, 0.65)),
        ([0.0, 1.0], (0.001, 0, 1)),
        ([0.9995, 1.0], (1, 0.9995, 1)),
        ([0.5001, 0.5003], (np.inf, 0.5002, np.nan)),
        ([1.0], (np.inf, 1, np.nan)),
        ([], (np.inf, np.nan, np.nan)),
    ],
)
def test_worked_examples(core, values, expected):
    assert tuple(core.otsu(np.array(values))) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e-9, 1.001])
def test_a_value_out_of_range_is_named(core, bad):
    values = np.full(900, 0.5)
    values[[300, 800]] = bad
    with pytest.raises(ValueError, match=r"values .* row 300 "):
        core.otsu(values)
