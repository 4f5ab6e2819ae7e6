"""Small generated data sets in the layouts in which the real ones are distributed.

Each `build_*` fills a folder and returns the `DATA` argument that reads it. An image's red
channel is `shade(label)`, so a test can tell whether inputs and labels still line up.
"""

import gzip
import io
import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def shade(label):
    return 10 + 4 * label


def picture(label, size=(8, 8)):
    return Image.new("RGB", size, (shade(label), 100, 200))


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def write(path, content):
    """Save text, bytes or an image, making the folders above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, quality=100)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def labels_shown(samples):
    """The label that each image was drawn for."""
    return [round((int(image[0, 0, 0]) - shade(0)) / 4) for image in samples.inputs.values]


def write_image_parquet(path, images, *, paths=None, class_names=None, **columns):
    """As Hugging Face's `datasets` writes it. `images` are Pillow's, bytes or None."""
    cells = [
        {"bytes": encoded(image) if isinstance(image, Image.Image) else image, "path": name}
        for image, name in zip(images, paths or [None] * len(images), strict=True)
    ]
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    features = {"image": {"_type": "Image"}}
    if class_names:
        features["label"] = {"_type": "ClassLabel", "names": list(class_names)}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": pa.array(cells, kind), **columns}, metadata=metadata), path)
    return path


def build_class_folders(root, classes=("cat", "dog"), per_class=3, size=(8, 8)):
    for label, name in enumerate(classes):
        for number in range(per_class):
            write(root / name / f"{number}.png", picture(label, size))
    return str(root)


def build_parquet_splits(root, class_names, per_class=2, size=(32, 32)):
    """`train/` and `test/` of Parquet: a stand-in for CIFAR, whose own files are checksummed."""
    for split, count in (("train", per_class), ("test", 1)):
        labels = list(range(len(class_names))) * count
        images = [picture(label % 60, size) for label in labels]
        file = root / split / "part-0.parquet"
        write_image_parquet(file, images, class_names=class_names, label=labels)
    return str(root)


def build_fashion_mnist(root, per_class=2):
    for prefix, count in (("train", per_class), ("t10k", 1)):
        labels = list(range(10)) * count
        pixels = b"".join(bytes([shade(label)]) * 28 * 28 for label in labels)
        images = struct.pack(">4i", 2051, len(labels), 28, 28) + pixels
        targets = struct.pack(">2i", 2049, len(labels)) + bytes(labels)
        write(root / f"{prefix}-images-idx3-ubyte.gz", gzip.compress(images))
        write(root / f"{prefix}-labels-idx1-ubyte.gz", gzip.compress(targets))
    return f"fashion-mnist:{root}"


def build_animal10n(root, classes=10, per_class=2):
    for folder, count in (("training", per_class), ("testing", 1)):
        for label in range(classes):
            for number in range(count):
                write(root / folder / f"{label}_img_{number}.jpg", picture(label, (64, 64)))
    return f"animal10n:{root}"


def build_webvision(root, labels=(0, 1, 49, 50), per_class=2, ilsvrc12=True):
    """Labels of 50 and over are not part of the benchmark."""
    train, val = [], []
    for label in labels:
        for number in range(per_class):
            train.append(f"google/q{label:04}/{number}.jpg {label}\n")
            write(root / train[-1].split()[0], picture(label, (140 + 10 * number, 130)))
        val.append(f"val{label:06}.jpg {label}\n")
        write(root / "val_images_256" / val[-1].split()[0], picture(label, (130, 140)))
    write(root / "info/train_filelist_google.txt", "".join(train))
    write(root / "info/val_filelist.txt", "".join(val))
    for label in range(max(labels) + 1 if ilsvrc12 else 0):
        synset = root / "ilsvrc12" / f"n{label:08}"
        synset.mkdir(parents=True)
        if label in labels:
            write(synset / f"ILSVRC2012_val_{label:08}.JPEG", picture(label, (150, 130)))
    return f"webvision:{root}"


def build_clothing1m(root, classes=3, per_class=2):
    """As in the real one, the label files also cover images that the key lists leave out."""
    for kind, split, count in (("noisy", "train", per_class), ("clean", "test", 1)):
        label_of = {
            f"images/{label}/00/{kind}{number},1.jpg": label
            for label in range(classes)
            for number in range(count)
        }
        for file, label in label_of.items():
            write(root / file, picture(label, (130, 140 + label)))
        pairs = [f"{file} {label}\n" for file, label in reversed(label_of.items())]
        write(root / f"{kind}_label_kv.txt", "images/9/99/unused.jpg 0\n" + "".join(pairs))
        write(root / f"{kind}_{split}_key_list.txt", "\n".join(label_of) + "\n")
    return f"clothing1m:{root}"


def write_human_labels(path, **columns):
    """`CIFAR-10_human.pt` or `CIFAR-100_human.pt`, depending on the keys."""
    import torch

    torch.save({key: np.array(values) for key, values in columns.items()}, path)
    return path
