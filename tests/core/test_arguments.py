"""Every kind of array that should work, and a clear error for every one that should not."""

import numpy as np
import pytest
import torch

import anne_core
from anne_core import _inputs, _reference

FEATURES, LABELS = _inputs.make("embeddings", 70, 19)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "float16": lambda x: x.astype(np.float16),
    "subnormal float16": lambda x: (x * 1e-6).astype(np.float16),
    "float64": lambda x: x.astype(np.float64),
    "huge float64": lambda x: x.astype(np.float64) * 1e300,
    "tiny float64": lambda x: x.astype(np.float64) * 1e-310,
    "largest float32": lambda x: x / np.abs(x).max() * np.float32(3e38),
    "subnormal float32": lambda x: x * np.float32(1e-41),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f4"),
    "integers": lambda x: (x * 9).astype(np.int16),
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "reversed rows": lambda x: x[::-1],
    "every other column": lambda x: x[:, ::2],
    "some columns": lambda x: x[:, 3:14],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "unaligned and read-only": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_type_and_strides(core, layout):
    features = LAYOUTS[layout](FEATURES)
    before = features.copy()
    _reference.check_aknn(core.aknn(features, LABELS, 6), features, LABELS, 6)
    _reference.check_knn(core.knn(features, 4), features, 4)
    _reference.check_fine(core.fine(features, LABELS), features, LABELS)
    _reference.check_rank_signature(core.rank_signature(features, 3), features, 3)
    _reference.check_cosine_similarity(core.cosine_similarity(features, before), features, before)
    np.testing.assert_array_equal(features, before)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn])
@pytest.mark.parametrize("transposed", [False, True])
def test_tensors_give_tensors(dtype, transposed):
    tensor = torch.from_numpy(FEATURES).to(dtype).requires_grad_()
    tensor = tensor.T.contiguous().T if transposed else tensor
    labels = torch.from_numpy(LABELS)
    vote = anne_core.aknn(tensor, labels, torch.tensor(6), rows=torch.arange(70))
    assert [str(part.dtype)[6:] for part in vote] == [
        "bool",
        "int64",
        "int32",
        "float32",
        "float32",
    ]
    features = tensor.detach().double().numpy()
    _reference.check_aknn([part.numpy() for part in vote], features, LABELS, 6)
    _reference.check_fine(
        [part.numpy() for part in anne_core.fine(tensor, labels)], features, LABELS
    )
    _reference.check_rank_match(anne_core.rank_match(tensor, 2).numpy(), features, 2)
    assert anne_core.otsu(torch.tensor([0.25, 0.75]).to(dtype)).threshold.item() == 0.251


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32, ">i4"])
def test_labels_of_any_type(dtype):
    expected = anne_core.aknn(FEATURES, LABELS, 6).predicted
    assert anne_core.aknn(FEATURES, LABELS.astype(dtype), 6).predicted.tolist() == expected.tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_first_row_that_is_not_finite_is_named(core, bad, dtype):
    broken = FEATURES.astype(dtype)
    broken[41, 18] = broken[60, 0] = bad
    for name, call in [
        ("features", lambda: core.aknn(broken, LABELS, 3, rows=[])),
        ("features", lambda: core.fine(broken, LABELS)),
        ("features", lambda: core.knn(broken, 3)),
        ("queries", lambda: core.knn(FEATURES, 3, queries=broken)),
        ("a", lambda: core.cosine_similarity(broken, FEATURES)),
        ("b", lambda: core.cosine_similarity(FEATURES, broken)),
    ]:
        with pytest.raises(ValueError, match=f"^{name} holds NaN or infinity, first in row 41$"):
            call()


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"features": FEATURES.tolist()}, TypeError),
        ({"features": None}, TypeError),
        ({"features": FEATURES[0]}, ValueError),
        ({"features": FEATURES[:, :0]}, ValueError),
        ({"features": np.broadcast_to(1.0, (70, 65537))}, ValueError),
        ({"features": np.broadcast_to(1.0, (2**30 + 1, 2))}, ValueError),
        ({"features": FEATURES.astype(complex)}, ValueError),
        ({"features": FEATURES.astype(object)}, ValueError),
        ({"features": np.ma.masked_less(FEATURES, 0)}, ValueError),
        ({"features": torch.from_numpy(FEATURES).to_sparse()}, ValueError),
        ({"features": torch.empty(70, 3, device="meta")}, ValueError),
        ({"labels": "cat"}, TypeError),
        ({"labels": LABELS[1:]}, ValueError),
        ({"labels": LABELS[:, None]}, ValueError),
        ({"labels": LABELS + 0.5}, ValueError),
        ({"labels": LABELS * np.nan}, ValueError),
        ({"labels": LABELS + 1e30}, ValueError),
        ({"labels": LABELS.astype(str)}, ValueError),
        ({"kmin": 0}, ValueError),
        ({"kmin": 2.5}, ValueError),
        ({"kmin": np.nan}, ValueError),
        ({"kmin": np.inf}, ValueError),
        ({"kmin": "4"}, TypeError),
        ({"kmin": None}, TypeError),
        ({"kmin": np.ones(69, int)}, ValueError),
        ({"kmin": np.arange(70)}, ValueError),
        ({"kmax": 0}, ValueError),
        ({"progress": True}, TypeError),
        ({"rows": [70]}, ValueError),
        ({"rows": [-1]}, ValueError),
        ({"rows": [2**32]}, ValueError),
        ({"rows": [0.5]}, ValueError),
        ({"rows": [[0], [1, 2]]}, ValueError),
        ({"rows": LABELS > 1}, ValueError),
        ({"rows": 3}, TypeError),
    ],
)
def test_aknn_names_the_bad_argument(change, error):
    (name,) = change
    with pytest.raises(error, match=f"^{name} "):
        anne_core.aknn(**{"features": FEATURES, "labels": LABELS, "kmin": 3, **change})


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("k", lambda: anne_core.knn(FEATURES, 0)),
        ("k", lambda: anne_core.knn(FEATURES, 70)),
        ("k", lambda: anne_core.knn(FEATURES, 71, queries=FEATURES)),
        ("queries", lambda: anne_core.knn(FEATURES, 3, queries=FEATURES[:, 1:])),
        ("b", lambda: anne_core.cosine_similarity(FEATURES, FEATURES[:, 1:])),
        ("labels", lambda: anne_core.fine(FEATURES, LABELS[1:])),
        ("values", lambda: anne_core.otsu(FEATURES)),
        ("r", lambda: anne_core.rank_signature(FEATURES, 20)),
        ("r", lambda: anne_core.rank_match(FEATURES, 0)),
        ("n", lambda: anne_core.set_num_threads(0)),
    ],
)
def test_other_calls_name_the_bad_argument(name, call):
    with pytest.raises(ValueError, match=f"^{name} "):
        call()
