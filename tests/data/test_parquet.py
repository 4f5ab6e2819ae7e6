import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from anne.data.image_files import ImageFiles
from anne.data.loading import held_out_splits
from anne.errors import InputError
from tests.data import trees
from tests.data.trees import labels_shown, picture, write, write_image_parquet
from tests.helpers import read_samples

THREE = [picture(0), picture(1), picture(2)]


def test_parts_are_joined_in_order_with_their_class_names(tmp_path):
    write_image_parquet(tmp_path / "p10.parquet", THREE, class_names="xy", label=[1, -1, 0])
    write_image_parquet(tmp_path / "p2.parquet", [picture(9)], class_names="yx", label=[1])
    write(tmp_path / "._p1.parquet", "not Parquet")
    samples = read_samples(tmp_path)
    assert samples.inputs.values.shape == (4, 8, 8, 3)
    assert (labels_shown(samples), samples.ids.tolist()) == ([9, 0, 1, 2], [0, 1, 2, 3])
    assert samples.labels.tolist() == ["x", "y", None, "x"]
    assert labels_shown(read_samples(tmp_path, limit=2)) == [9, 0]


def test_a_damaged_image_shifts_no_id(tmp_path):
    images = [picture(0), b"junk", None, picture(3, (5, 9))]
    samples = read_samples(write_image_parquet(tmp_path / "d.parquet", images, label=[0, 1, 2, 3]))
    assert isinstance(samples.inputs.values, ImageFiles)
    assert samples.ids.tolist() == samples.labels.tolist() == labels_shown(samples) == [0, 3]
    assert [row for row, _ in samples.unreadable] == [1, 2]


def test_a_table_is_joined_by_id(tmp_path):
    data = write_image_parquet(tmp_path / "d.parquet", THREE, paths="abc", one=[1] * 3, two=[2] * 3)
    samples = read_samples(data, labels=write(tmp_path / "t.csv", "id,label\nc,z\nq,w\na,x\n"))
    assert (samples.ids.tolist(), samples.labels.tolist()) == (list("abc"), ["x", None, "z"])
    assert samples.unlisted == ("b",)
    assert samples.notes[1].endswith(": q.")
    numbered = write(tmp_path / "t.csv", "id,label\n2,z\n1,y\n0,x\n")
    assert read_samples(data, labels=numbered).labels.tolist() == list("xyz")
    with pytest.raises(InputError, match="No id in"):
        read_samples(data, labels=write(tmp_path / "t.csv", "id,label\nq,z\n"))


def test_prediction_needs_no_choice_of_label_column(tmp_path):
    data = write_image_parquet(tmp_path / "d.parquet", THREE, one=[1] * 3, two=[2] * 3)
    with pytest.raises(InputError, match="'one', 'two'"):
        read_samples(data)
    assert read_samples(data, ignore_labels=True).labels is None
    samples = read_samples(data, label_column="One", true_label_column="two")
    assert (samples.labels[0], samples.true_labels[0]) == (1, 2)


def test_splits_are_never_mixed(tmp_path):
    write_image_parquet(tmp_path / "a/data/train-00000-of-00001.parquet", THREE, label=[0, 1, 2])
    write_image_parquet(tmp_path / "a/data/test-00000-of-00001.parquet", THREE[:2], label=[0, 1])
    write(tmp_path / "a/preview.png", picture(0))
    for data, train in (
        (tmp_path / "a", 3),
        (trees.build_parquet_splits(tmp_path / "b", "xy"), 4),
    ):
        assert held_out_splits(data) == ["test"]
        assert (len(read_samples(data)), len(read_samples(data, is_test=True))) == (train, 2)


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.int64()), pa.list_(pa.float64(), 2)]
)
def test_vectors(tmp_path, kind):
    vectors = pa.array([[1, 2], [3, 4], [5, 6]], kind)
    table = pa.table({"Id": [7, 8, 9], "v": vectors, "label": [1, None, 2]})
    pq.write_table(table, tmp_path / "d.parquet")
    samples = read_samples(tmp_path / "d.parquet", limit=2)
    assert samples.inputs.values.tolist() == [[1, 2], [3, 4]]
    assert (samples.ids.tolist(), samples.labels.tolist()) == ([7, 8], [1, None])


def test_labels_and_ids_never_become_features(tmp_path):
    columns = {"id": [1, 2], "a": [0.5, 1.5], "label": [3, 4], "b": [5, 6], "truth": [7, 8]}
    pd.DataFrame(columns, index=[9, 3]).to_parquet(tmp_path / "d.parquet", index=True)
    samples = read_samples(tmp_path / "d.parquet", true_label_column="truth")
    assert samples.inputs.values.to_numpy().tolist() == [[0.5, 5], [1.5, 6]]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"v": [[1.0, 2.0], [3.0]]}, "row 1 has 1 values, not 2"),
        ({"v": [[1.0], None]}, "row 1 has no vector"),
        ({"v": [[1], [None]]}, "row 1 holds NaN"),
        ({"v": [[1.0], [np.inf]]}, "row 1 holds infinity"),
        ({"v": [[1.0]], "w": [[1.0]]}, "'v', 'w'"),
        ({"label": ["a"]}, "no column to learn from"),
        ({"v": pa.array([], pa.list_(pa.float32()))}, "no rows"),
        ({"image": [b"junk"]}, "No image .* can be read"),
    ],
)
def test_bad_contents(tmp_path, columns, cause):
    pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    with pytest.raises(InputError, match=cause):
        read_samples(tmp_path / "d.parquet")


def test_a_bad_part_is_named(tmp_path):
    good = write_image_parquet(tmp_path / "a.parquet", THREE, label=[0, 1, 2])
    write(tmp_path / "b.parquet", good.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"b\.parquet is truncated"):
        read_samples(tmp_path)
    write_image_parquet(tmp_path / "b.parquet", THREE)
    with pytest.raises(InputError, match="different columns: label"):
        read_samples(tmp_path)
    write_image_parquet(tmp_path / "b.parquet", THREE, class_names="xy", label=[0, 1, 2])
    with pytest.raises(InputError, match="names 2 classes, but row 2 holds 2"):
        read_samples(tmp_path)
