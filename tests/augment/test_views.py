from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import pad
from torchvision.transforms import AutoAugment, AutoAugmentPolicy, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

from anne.augment import policy as augment_policy
from anne.augment.basic import Randomness, crop_and_flip, cut_out, scale_brightness
from anne.augment.policy import RELEASED_OPERATIONS
from anne.augment.views import FeatureViews, ImageViews


def seeded(*key):
    return Randomness.seeded(torch.device("cpu"), *key)


def pictures(count, channels=3, height=20, width=26):
    pixels = np.random.default_rng(0).integers(20, 230, (count, height, width, channels), np.uint8)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("flip", [False, True])
def test_each_sample_gets_its_own_crop_and_every_crop_occurs(channels, flip):
    images = pictures(300, channels, 5, 7)
    cropped = crop_and_flip(images, 1, flip, seeded(0))
    padded = pad(images, (1, 1, 1, 1))
    windows = [padded[..., top : top + 5, left : left + 7] for top, left in np.ndindex(3, 3)]
    windows += [window.flip(-1) for window in windows] * flip
    matches = torch.stack([(cropped == window).flatten(1).all(1) for window in windows])
    assert (matches.sum(0) == 1).all()
    assert matches.any(1).all()


def test_cut_out_paints_one_box_per_sample():
    painted = cut_out(torch.ones(200, 1, 10, 20), 0.3, torch.zeros(1, 1, 1), seeded(0))[:, 0] == 0
    heights, widths = painted.any(2).sum(1), painted.any(1).sum(1)
    assert torch.equal(painted.sum((1, 2)), heights * widths)
    assert (heights.max(), widths.max()) == (3, 6)
    assert heights.min() > 0 and painted.any(0).all()


def test_brightness_differs_by_sample_and_stays_in_range():
    images = torch.tensor([100, 250], dtype=torch.uint8).expand(500, 1, 1, 2)
    dim, bright = scale_brightness(images, 0.2, seeded(0)).flatten(1).T
    assert 80 <= dim.min() < 82 and 118 < dim.max() <= 120
    assert bright.max() == 255


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", augment_policy.OPERATIONS)
def test_operations_match_torchvision_at_every_magnitude(name, channels):
    levels = np.arange(-9, 10, dtype=np.float32)
    images = pictures(len(levels), channels)
    results = augment_policy._apply(
        np.full(len(levels), name), levels, images, augment_policy.OPERATIONS
    )
    magnitudes, signed = AutoAugment()._augmentation_space(10, images.shape[2:])[name]
    for image, level, result in zip(images, levels, results, strict=True):
        magnitude = float(magnitudes[int(abs(level))]) if magnitudes.ndim else 0.0
        magnitude *= -1 if signed and level < 0 else 1
        expected = _apply_op(image, name, magnitude, InterpolationMode.NEAREST, None)
        # Rounding may move a value by one, or pick the other of two equally near pixels.
        differing = ((result.int() - expected).abs() > 1).float().mean()
        assert differing <= (0.11 if name.startswith("Shear") and abs(level) in (2, 6) else 0), (
            level
        )


def test_samples_draw_their_operations_as_the_policy_says(monkeypatch):
    names = list(augment_policy.OPERATIONS)

    def recorder(name):
        # Channel 0 takes the last operation and channel 1 the one before it.
        def record(images, levels):
            images[:, 1], images[:, 0] = images[:, 0].clone(), names.index(name) + 1
            return images

        return augment_policy.Operation(record)

    monkeypatch.setattr(augment_policy, "OPERATIONS", {name: recorder(name) for name in names})
    count = 100_000
    blank = torch.zeros(count, 3, 1, 1, dtype=torch.uint8)
    traces = augment_policy.BatchedAutoAugment()(blank, seeded(0))[:, [1, 0], 0, 0].tolist()
    seen = Counter(tuple(names[code - 1] for code in trace if code) for trace in traces)

    expected = Counter()
    for (first, p, _), (second, q, _) in AutoAugment(AutoAugmentPolicy.CIFAR10).policies:
        expected[first, second] += p * q / 25
        expected[first,] += p * (1 - q) / 25
        expected[second,] += (1 - p) * q / 25
        expected[()] += (1 - p) * (1 - q) / 25
    for trace in seen | expected:
        sigma = (expected[trace] / count) ** 0.5
        assert seen[trace] / count == pytest.approx(expected[trace], abs=4 * sigma), trace


@pytest.mark.parametrize("strong", ["cutout", "autoaugment"])
def test_image_views_repeat_with_the_seed_and_leave_the_input(strong):
    images = pictures(64)
    views = ImageViews(torch.full((3, 1, 1), 120.0), 2, True, strong)
    first, again, other = (views(images, "strong", seeded(1, key)) for key in (2, 2, 3))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not torch.equal(first, views(images, "weak", seeded(1, 2)))
    assert first.dtype == torch.float32 and first.shape == images.shape
    assert torch.equal(views(images, "plain", seeded(0)), pictures(64).float())


def test_feature_views_scale_with_each_features_deviation():
    mean, deviation = torch.tensor([5.0, -300.0]), torch.tensor([1.0, 100.0])
    inputs = (mean + deviation).repeat(20_000, 1)
    views = FeatureViews(mean, deviation, weak_noise=0.1, strong_noise=0.3, dropout=0.2)
    weak, strong = ((views(inputs, v, seeded(0)) - mean) / deviation for v in ("weak", "strong"))
    assert weak.std(0).tolist() == pytest.approx([0.1, 0.1], rel=0.03)
    assert (strong == 0).float().mean(0).tolist() == pytest.approx([0.2, 0.2], abs=0.01)
    assert strong[strong != 0].std() == pytest.approx(0.3 / 0.8, rel=0.03)
    assert strong.mean(0).tolist() == pytest.approx([1, 1], abs=0.02)
    assert (inputs == mean + deviation).all()


@pytest.mark.parametrize("level", [-6, 6])
@pytest.mark.parametrize("name", ["Rotate", "ShearY", "TranslateY"])
def test_the_released_operations_are_pillows(name, level):
    coarse = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    image, grey = Image.fromarray(coarse).resize((32, 32)), {"fillcolor": (128, 128, 128)}
    affine, bicubic = Image.Transform.AFFINE, Image.Resampling.BICUBIC
    expected = {
        "Rotate": image.rotate(20, **grey),  # whatever the sign
        "ShearY": image.transform((32, 32), affine, (1, 0, 0, level / 30, 1, 0), bicubic, **grey),
        "TranslateY": image.transform((32, 32), affine, (1, 0, 0, 0, 1, -1.5 * level), **grey),
    }[name]
    change, parameters = RELEASED_OPERATIONS[name]
    maps = torch.tensor(parameters(np.array([level], np.float32), (32, 32)))
    ours = change(torch.tensor(np.array(image)).permute(2, 0, 1)[None], maps)[0].permute(1, 2, 0)
    assert (np.abs(ours.numpy().astype(int) - np.array(expected)) > 8).mean() < 0.01
