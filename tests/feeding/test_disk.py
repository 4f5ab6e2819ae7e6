import multiprocessing
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp
from torchvision import transforms

import anne
from anne.augment.basic import Randomness
from anne.augment.crops import Cropper
from anne.augment.policy import rand_augment
from anne.data.inputs.images import Images
from anne.data.inputs.network import BatchRequest, Form
from anne.feeding import disk, feeds
from anne.methods.settings import Settings
from anne.objectives.base import Draw
from tests.data import trees
from tests.helpers import read_samples

CPU = torch.device("cpu")
DRAW = Draw([np.array([3, 3, 0]), np.array([1, 4, 2])], ("weak", "strong"))


@pytest.fixture
def files(tmp_path):
    random = np.random.default_rng(0)
    for row in range(6):
        pixels = random.integers(0, 256, (20 + row, 30, 3), np.uint8)
        trees.write(tmp_path / str(row % 2) / f"{row}.png", Image.fromarray(pixels))
    return read_samples(tmp_path).inputs


def opened(files, **choices):
    return feeds.open_feeds(
        files, {}, Form(Images, (3, 8, 8)), Settings(**{"crop": "resized"} | choices), CPU
    )


def views(feed, epoch=0, draw=DRAW):
    return torch.stack([torch.stack(v) for v in feed.read(draw, Randomness.seeded(CPU, epoch))])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_give_the_views_of_the_main_process(files, start, monkeypatch):
    monkeypatch.setattr(
        multiprocessing.context._default_context,
        "_actual_context",
        multiprocessing.get_context(start),
    )
    alone, helped = opened(files, workers=0).train, opened(files, workers=1).train
    for epoch in (0, 1, 0):
        assert torch.equal(views(alone, epoch), views(helped, epoch))
    assert not torch.equal(views(alone, 0), views(alone, 1))


def test_each_sample_and_view_has_its_own_crop(files):
    request = BatchRequest(np.array([3, 3]), np.array([1, 2]), (True, True, False))
    first, second, plain = files.read_batch(request, Cropper((3, 8, 8), "resized"))
    assert (first[0] != first[1]).any() and (first[0] != second[0]).any()
    assert (plain[0] == plain[1]).all()


def test_a_folder_too_large_to_hold_streams_the_same_pixels(files, monkeypatch):
    held = opened(files, crop="centre")
    monkeypatch.setattr("anne.data.inputs.images._MOST_BYTES_HELD_OF_FILES", 100)
    streamed = opened(files, crop="centre")
    assert isinstance(held.train, feeds.DeviceFeed)
    assert isinstance(streamed.train, disk.DiskFeed)
    torch.testing.assert_close(held.mean, streamed.mean)
    draw = Draw(DRAW.rows, ("plain",))
    assert torch.equal(views(held.train, draw=draw), views(streamed.train, draw=draw))


def test_images_are_mixed_before_they_are_cropped():
    images = np.array([0, 100, 200], np.uint8).reshape(3, 1, 1, 1)
    request = BatchRequest(np.array([2, 0, 1]), np.zeros(3, int), (True,), 0.75)
    (batch,) = Images(images).read_batch(request, Cropper((1, 1, 1), "random"))
    assert batch.ravel().tolist() == [175, 50, 75]


def test_small_shared_memory_is_named_and_done_without(files, monkeypatch, tmp_path):
    monkeypatch.setattr(disk, "SHARED_MEMORY", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    cramped = opened(files, workers=1)
    assert "--shm-size" in cramped.notes[0] and not cramped.train.reader.as_tensors
    assert torch.equal(views(cramped.train), views(opened(files, workers=0).train))


def test_a_file_that_vanishes_under_a_worker_gets_one_line(files, tmp_path):
    feed = opened(files, workers=1).train
    (tmp_path / "0" / "0.png").unlink()
    with pytest.raises(anne.InputError, match=r"^\S+0.png can no longer be read[^\n]*$"):
        views(feed)


def test_crops_are_those_of_torchvision():
    assert Cropper((3, 224, 224), share=224 / 256).box((1024, 512), None) == (288, 32, 736, 480)
    torch.manual_seed(0)
    image, random = Image.new("L", (400, 300)), np.random.default_rng(0)
    draw = transforms.RandomResizedCrop.get_params
    top, left, height, width = np.array(
        [draw(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(600)]
    ).T
    ours = np.array([Cropper((3, 9, 9), "resized").box(image.size, random) for _ in range(600)])
    for own, theirs in zip(ours.T, (left, top, left + width, top + height), strict=True):
        assert ks_2samp(own, theirs).pvalue > 0.001


def test_rand_augment_changes_images_as_much_as_torchvision():
    torch.manual_seed(0)
    image = torch.randint(40, 220, (3, 24, 24), dtype=torch.uint8)
    ours = rand_augment(image.expand(600, -1, -1, -1), Randomness.seeded(CPU, 0))
    theirs = torch.stack([transforms.RandAugment()(image) for _ in range(600)])
    changes = [(batch.float() - image).abs().mean((1, 2, 3)) for batch in (ours, theirs)]
    assert ks_2samp(*changes).pvalue > 0.001
