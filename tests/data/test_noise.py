import numpy as np
import pytest

from anne.data.image_files import as_image_files
from anne.data.labels import noise as noises
from anne.data.labels.noise import parse_noise
from anne.data.readers.cifar import CIFAR10_CLASSES, CIFAR100_CLASSES
from anne.errors import InputError
from tests.helpers import inputs_of

PER_CLASS = 4000
TOLERANCE = 4 * 0.5 / PER_CLASS**0.5  # Four standard deviations of a share, at their widest.


def add_noise(*arguments, seed, **arrays):
    inputs = {name: inputs_of(values) for name, values in arrays.items()}
    return noises.corrupt(*arguments, seed=seed, **inputs)


def balanced(classes):
    return np.arange(classes).repeat(PER_CLASS)


def corrupt(text, classes, seed=0, **options):
    labels = balanced(len(classes))
    return add_noise(parse_noise(text), labels, list(classes), seed=seed, **options)


def transitions(noisy, classes):
    counts = np.zeros((classes, classes))
    np.add.at(counts, (balanced(classes), noisy.labels), 1)
    return counts / PER_CLASS


def test_symmetric():
    noisy = corrupt("sym:0.8", "abcde")
    np.testing.assert_allclose(transitions(noisy, 5), 0.2 * np.eye(5) + 0.8 / 5, atol=TOLERANCE)
    assert noisy.nominal_rate == 0.8
    assert noisy.real_rate == (noisy.labels != balanced(5)).mean() == pytest.approx(0.64, abs=0.01)


@pytest.mark.parametrize(
    ("text", "classes", "targets"),
    [
        ("asym:0.4", CIFAR10_CLASSES, [0, 1, 0, 5, 7, 3, 6, 7, 8, 1]),
        ("asym:0.4", [n.upper() for n in CIFAR10_CLASSES[::-1]], [8, 1, 2, 3, 6, 2, 4, 9, 8, 9]),
        ("asym:0.4", ["bird", "cat", "dog"], [1, 2, 0]),
        ("asym:0.4, 7=1, 1=7", [1, 4, 7], [2, 1, 0]),
    ],
)
def test_asymmetric(text, classes, targets):
    found = transitions(corrupt(text, classes), len(classes))
    expected = 0.6 * np.eye(len(classes)) + 0.4 * np.eye(len(classes))[targets]
    np.testing.assert_allclose(found, expected, atol=TOLERANCE)
    assert not found[expected == 0].any()


def test_cifar100_cycles_within_its_superclasses():
    targets = add_noise(parse_noise("asym:1"), np.arange(100), CIFAR100_CLASSES, seed=0).labels
    assert sorted(targets) == list(range(100))
    aquatic_mammals, trees = [4, 30, 55, 72, 95], [47, 52, 56, 59, 96]
    for group in (aquatic_mammals, trees):
        assert targets[group].tolist() == group[1:] + group[:1]


@pytest.mark.parametrize(("rate", "truncated_mean"), [(0.4, 0.4), (0.0, 0.1 * (2 / np.pi) ** 0.5)])
def test_instance_dependent_with_nothing_to_depend_on(rate, truncated_mean):
    noisy = corrupt(f"idn:{rate}", "abcd", inputs=np.zeros((4 * PER_CLASS, 2), np.float32))
    expected = np.where(np.eye(4), 1 - truncated_mean, truncated_mean / 3)
    np.testing.assert_allclose(transitions(noisy, 4), expected, atol=TOLERANCE)


def test_instance_dependent_sends_like_images_to_the_same_class():
    looks = np.random.default_rng(0).integers(256, size=(8, 6, 6, 3), dtype=np.uint8)
    labels, look = balanced(5), np.arange(5 * PER_CLASS) % 8
    noisy = corrupt("idn:0.3", "abcde", inputs=looks[look])
    np.testing.assert_allclose(transitions(noisy, 5).diagonal(), 0.7, atol=TOLERANCE)
    flips = np.stack([labels, look, noisy.labels], axis=1)[noisy.labels != labels]
    assert len(np.unique(flips, axis=0)) == 5 * 8
    assert len(np.unique(flips[:, [0, 2]], axis=0)) > 10


def test_instance_dependent_is_the_same_for_images_on_disk():
    images = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)
    in_memory, on_disk = (
        add_noise(parse_noise("idn:0.5"), np.arange(20) % 4, list("abcd"), seed=0, inputs=inputs)
        for inputs in (images, as_image_files(images))
    )
    assert in_memory.real_rate > 0
    assert in_memory.labels.tolist() == on_disk.labels.tolist()


def test_open_set():
    inputs = np.zeros((4 * PER_CLASS, 1), np.float32)
    noisy = corrupt("open:0.2,0.3", "abcd", inputs=inputs, outside=np.arange(1.0, 9000)[:, None])
    np.testing.assert_allclose(transitions(noisy, 4), 0.8 * np.eye(4) + 0.2 / 4, atol=TOLERANCE)
    assert np.array_equal(noisy.inputs.values[:, 0] > 0, noisy.is_open)
    assert len(np.unique(noisy.inputs.values[noisy.is_open])) == 0.3 * len(inputs)
    assert np.array_equal(noisy.labels[noisy.is_open], balanced(4)[noisy.is_open])
    assert (noisy.nominal_rate, noisy.real_rate) == pytest.approx((0.5, 0.45), abs=0.01)
    assert not inputs.any()


@pytest.mark.parametrize("store", [np.asarray, as_image_files])
@pytest.mark.parametrize("store_outside", [np.asarray, as_image_files])
def test_open_set_images_of_another_size(store, store_outside):
    inputs = store(np.arange(10, dtype=np.uint8).repeat(16).reshape(10, 4, 4, 1))
    outside = store_outside(np.full((2, 6, 7, 3), 200, np.uint8))
    noise = parse_noise("open:0,0.5")
    noisy = add_noise(noise, np.arange(10) % 2, [0, 1], seed=0, inputs=inputs, outside=outside)
    assert noisy.is_open.sum() == 5
    expected = np.where(noisy.is_open, 200, np.arange(10))
    assert [image[0, 0, 0] for image in noisy.inputs.values] == expected.tolist()


@pytest.mark.parametrize("text", ["sym:0.5", "asym:0.5", "asym:0.5,a=b", "idn:0.5", "open:0.5,0.2"])
def test_noise_is_seeded_and_leaves_missing_labels_alone(text):
    labels, inputs = np.arange(200) % 4 - 1, np.ones((200, 2))
    first, again, other = (
        add_noise(parse_noise(text), labels, list("abc"), seed=seed, inputs=inputs, outside=inputs)
        for seed in (1, 1, 2)
    )
    assert first.labels.tolist() == again.labels.tolist() != other.labels.tolist()
    assert np.array_equal(first.labels < 0, labels < 0)
    assert np.array_equal(labels, np.arange(200) % 4 - 1)
    assert str(parse_noise(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        *("", "sym", "0.5", "pair:0.5", "sym:50", "sym:-0.1", "sym:nan", "sym:0,5", "sym:0.5,a=b"),
        *("open:0.3", "open:0.6,0.6", "open:0.1,nan", "asym:0.4,a"),
    ],
)
def test_bad_specifications(text):
    with pytest.raises(InputError, match="--noise"):
        parse_noise(text)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("asym:0.4,a=z", {}, "'z' is not one of the classes"),
        ("asym:0.4,a=b,a=c", {}, "mapped twice"),
        ("idn:0.4", {}, "one input for each label"),
        ("open:0,0.5", {"inputs": np.eye(3)}, "another data set"),
        ("open:0,0.5", {"inputs": np.eye(3), "outside": np.eye(2)}, "vectors of 2 features"),
    ],
)
def test_noise_that_does_not_fit_the_data(text, options, cause):
    with pytest.raises(InputError, match=cause):
        add_noise(parse_noise(text), np.arange(3), list("abc"), seed=0, **options)
