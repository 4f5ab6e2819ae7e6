import datetime
import pickle
import zipfile
from urllib.error import URLError

import numpy as np
import pytest
import torch
from torchvision.datasets import CIFAR10, CIFAR100, cifar

from anne.data.image_files import ImageFiles
from anne.data.loading import held_out_splits
from anne.data.readers.cifar import CIFAR10_CLASSES, CIFAR100_CLASSES
from anne.errors import InputError
from tests.data import trees
from tests.data.trees import labels_shown, write, write_human_labels
from tests.helpers import read_samples


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    def refuse(*args, **options):
        raise URLError("offline")

    monkeypatch.setattr(cifar, "download_and_extract_archive", refuse)
    monkeypatch.setenv("ANNE_DATA", str(tmp_path))


def build_cifar(root, loader, names, monkeypatch):
    """torchvision's own loader reads these, once it no longer compares checksums."""
    monkeypatch.setattr(cifar, "check_integrity", lambda *args: True)
    folder = root / loader.base_folder
    pixels = np.zeros((2, 3, 32, 32), np.uint8)
    pixels[:, 0] = [[[trees.shade(3)]], [[trees.shade(5)]]]
    for file, _ in loader.train_list + loader.test_list:
        write(folder / file, pickle.dumps({"data": pixels.reshape(2, -1), "labels": [3, 5]}))
    write(folder / loader.meta["filename"], pickle.dumps({loader.meta["key"]: list(names)}))


def test_cifar10_with_peoples_labels(tmp_path, monkeypatch):
    build_cifar(tmp_path / "cifar10", CIFAR10, CIFAR10_CLASSES, monkeypatch)
    samples = read_samples("CIFAR-10")
    assert (samples.labels.tolist(), labels_shown(samples)) == (["cat", "dog"] * 5, [3, 5] * 5)
    with pytest.raises(InputError, match=r"CIFAR-10_human\.pt does not exist"):
        read_samples("cifar10n")
    columns = {"clean_label": [3, 5] * 5, "aggre_label": [3] * 10, "worse_label": range(10)}
    write_human_labels(tmp_path / "cifar10/CIFAR-10_human.pt", **columns)
    with pytest.raises(InputError, match="'aggre_label', 'worse_label'"):
        read_samples("cifar10n")
    noisy = read_samples("cifar10n", label_column="worse_label")
    assert tuple(noisy.labels) == CIFAR10_CLASSES
    assert noisy.true_labels.tolist() == samples.labels.tolist()
    test = read_samples("cifar10n", label_column="worse_label", is_test=True)
    assert test.labels.tolist() == ["cat", "dog"]


def test_cifar100_with_peoples_labels(tmp_path, monkeypatch):
    build_cifar(tmp_path, CIFAR100, CIFAR100_CLASSES, monkeypatch)
    columns = {"clean_label": [3, 5], "noisy_label": [19, 99], "noisy_coarse_label": [1, 2]}
    write_human_labels(tmp_path / "CIFAR-100_human.pt", **columns)
    samples = read_samples(f"cifar100n:{tmp_path}")
    assert samples.labels.tolist() == ["cattle", "worm"]
    assert samples.true_labels.tolist() == ["bear", "bed"]


@pytest.mark.parametrize("module", [b"numpy.core", b"numpy._core"])
def test_a_label_file_from_any_numpy_serves_any_data(tmp_path, module):
    content = {"aggre_label": np.array([9, 0], np.int32), "coarse_label": [np.int64(1), 2]}
    torch.save(content, saved := tmp_path / "saved.pt")
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "h.pt", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"numpy._core", module))
    samples = read_samples(np.eye(2), labels=tmp_path / "h.pt")
    assert samples.labels.tolist() == ["truck", "airplane"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"aggre_label": datetime.date(2022, 1, 1)}, "is not loaded"),
        ({"aggre_label": np.array([0, 10])}, "under 10"),
        ({"weights": torch.zeros(2)}, "is not CIFAR-10_human"),
    ],
)
def test_other_torch_files_are_refused(tmp_path, content, cause):
    torch.save(content, tmp_path / "h.pt")
    with pytest.raises(InputError, match=cause):
        read_samples(np.eye(2), labels=tmp_path / "h.pt")


def test_a_failed_download_says_what_to_do():
    with pytest.raises(InputError, match=r"could not be downloaded.*cifar100:FOLDER"):
        read_samples("cifar100")


def test_fashion_mnist(tmp_path):
    data = trees.build_fashion_mnist(tmp_path)
    samples = read_samples(data, limit=3)
    assert (samples.inputs.values.shape, labels_shown(samples)) == ((3, 28, 28, 1), [0, 1, 2])
    assert samples.labels.tolist() == ["T-shirt/top", "Trouser", "Pullover"]
    assert len(read_samples(data, is_test=True)) == 10


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("animal10n", {"train": sorted([*range(10)] * 2), "test": [*range(10)]}),
        ("webvision", {"train": [0, 0, 1, 1, 49, 49], "val": [0, 1, 49], "ilsvrc12": [0, 1, 49]}),
        ("clothing1m", {"train": [0, 0, 1, 1, 2, 2], "test": [0, 1, 2]}),
    ],
)
def test_our_readers_by_name_and_by_layout(tmp_path, name, expected):
    named = getattr(trees, f"build_{name}")(tmp_path / name)
    for data in (name, named, tmp_path / name):
        assert held_out_splits(data) == list(expected)[1:]
        for split, labels in expected.items():
            samples = read_samples(data, split=split)
            assert samples.labels.tolist() == labels_shown(samples) == labels
            assert isinstance(samples.inputs.values, ImageFiles) == (name != "animal10n")


@pytest.mark.parametrize(
    ("name", "layout"),
    [("animal10n", "testing/"), ("webvision", "val_images_256/"), ("clothing1m", "clean_label_kv")],
)
def test_a_missing_file_gets_the_expected_layout(name, layout):
    with pytest.raises(InputError, match=f"does not exist.*must hold.*{layout}"):
        read_samples(name)


def test_webvision_without_ilsvrc12_or_an_image(tmp_path):
    data = trees.build_webvision(tmp_path, labels=(0,), ilsvrc12=False)
    (tmp_path / "google/q0000/0.jpg").unlink()
    samples = read_samples(data)
    assert held_out_splits(data) == ["val"]
    assert "ILSVRC12" in samples.notes[0]
    assert samples.unreadable == (("google/q0000/0.jpg", "no such file"),)
    write(tmp_path / "info/val_filelist.txt", "a.jpg 0\n\nb.jpg\n")
    with pytest.raises(InputError, match="line 3: expected a path and a class number"):
        read_samples(data, is_test=True)
