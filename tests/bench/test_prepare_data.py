"""The preparing of public data, on tiny generated files in the published layouts."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import anne
from anne.data.loading import Sources, load_one
from bench.prepare_data import adult, texts
from bench.prepare_data.__main__ import SETS, main

PIXELS = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
RECORD = "30, ?, 1000, 9th, 5, Widowed, Sales, Wife, Other, Female, 0, 0, 20, Peru, "
TEXT_FILES = {
    "adult": {
        "adult.data": f"{RECORD}<=50K\n{RECORD}>50K\n{RECORD}>50K\n\n",
        "adult.test": f"|1x3 Cross validator\n{RECORD}>50K.\n\n",
    },
    "agnews": {
        "dataset/samples10000valMed.csv": 'label,gt,text,group\n0,3,"a, ""b""",5\n1,2,NA,6\n',
        "dataset/samplesTest.csv": "label,gt,text,group\n1,1,a goal,A\n2,2,a sale,A\n",
    },
    "hausa": {
        "data/hausa_newsclass/train_clean_noisy_labels.tsv": (
            "\tnews_title\tlabel\n0\tƙasa daya\tWorld\n1\tgida biyu\tAfrica\n"
        ),
        "data/hausa_newsclass/train_clean.tsv": (
            "news_title\tlabel\nƙasa daya\tHealth\ngida biyu\tAfrica\n"
        ),
        "data/hausa_newsclass/test.tsv": "news_title\tlabel\ngida biyu\tNigeria\n",
        "data/yoruba_newsclass/test.tsv": "",
    },
    "music": {
        "music_genre_gold.csv": "id,x,y,class\nb,1,7,pop\na,2,7,jazz\nc,3,7,pop\n",
        "music_genre_test.csv": "id,x,y,class\nd,5,7,rock\n",
        "music_genre_mturk.csv": (
            "id,annotator,x,y,class\nc,Z,3,7,pop\nb,Y,1,7,rock\na,Z,2,7,jazz\nb,Z,1,7,blues\n"
        ),
    },
    "labelme": {
        "LabelMe/answers.txt": "-1 -1 3\n5 -1 5\n",
        "LabelMe/filenames_train.txt": "forest_1.jpg\ncoast_1.jpg\n",
    },
}
PHOTOS = "train/forest/forest_1.jpg", "train/coast/coast_1.jpg", "test/street/street_1.jpg"


def write_cifar(source):
    numbers = np.arange(12, dtype=np.uint8) % 10
    records = np.column_stack([numbers, PIXELS.transpose(0, 3, 1, 2).reshape(12, -1)])
    names = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
    (source / "cifar-10-batches-bin").mkdir()
    for name, batch in zip(names, np.split(records, 6), strict=True):
        batch.tofile(source / f"cifar-10-batches-bin/{name}.bin")
    keys = "clean_label", "aggre_label", "random_label1", "worse_label", "random_label2"
    labels = {key: (np.arange(10) + shift) % 10 for shift, key in enumerate(keys)}
    torch.save(labels, source / "CIFAR-10_human.pt")


@pytest.fixture
def source(tmp_path, name):
    (folder := tmp_path / "download").mkdir()
    for file, text in TEXT_FILES.get(name, {}).items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, encoding="utf-8")
    if name == "cifar10n":
        write_cifar(folder)
    if name == "labelme":
        for file, pixels in zip(PHOTOS, PIXELS, strict=False):
            (path := folder / "LabelMe" / file).parent.mkdir(parents=True)
            Image.fromarray(pixels).save(path)
            path.with_name(f"._{path.name}").touch()
    return folder


@pytest.fixture
def out(tmp_path, name):
    return tmp_path / "data" / name


@pytest.fixture
def run(name, source, out):
    return lambda *flags: main([name, str(source), "--out", str(out.parent), *flags])


@pytest.fixture
def pixels_as_vectors(monkeypatch):
    """In DINOv2's place. The inputs still go through anne's loader."""

    def embed(data, **_):
        images = load_one(Sources(data), ignore_labels=True).inputs
        return np.array([np.array(images.open(row, 32))[0, 0] for row in range(len(images))])

    monkeypatch.setattr(anne, "embed", embed)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("name", ["adult"])
def test_adult_is_cut_and_cleaned(run, out, monkeypatch):
    monkeypatch.setattr(adult, "ROWS", 2)
    assert run() == 0
    assert pd.read_csv(out / "train.csv")["label"].tolist() == ["<=50K", ">50K"]
    assert lines(out / "test.csv")[1:] == [
        "0,30,,1000,9th,5,Widowed,Sales,Wife,Other,Female,0,0,20,Peru,>50K"
    ]


@pytest.mark.parametrize("name", ["agnews"])
def test_agnews_gets_class_names(run, out, monkeypatch):
    monkeypatch.setattr(texts, "AGNEWS_TEST_ROWS", 1)
    assert run("--encoder", "ngrams") == 0
    assert lines(out / "train.csv") == [
        "id,text,label,true_label",
        '0,"a, ""b""",World,SciTech',
        "1,NA,Sports,Business",
    ]
    assert lines(out / "test.csv") == ["id,text,label", "0,a goal,Sports"]


@pytest.mark.parametrize("name", ["hausa"])
def test_hausa_has_both_splits_in_one_space(run, out):
    assert run() == 0
    assert lines(out / "train.csv")[1] == "0,ƙasa daya,World,Health"
    train, test = np.load(out / "train.npy"), np.load(out / "test.npy")
    assert train.dtype == np.float16
    np.testing.assert_allclose(train[1:], test, atol=1e-3)


@pytest.mark.parametrize("name", ["music"])
def test_music_is_scaled_by_the_training_rows_and_labelled_by_one_vote(run, out):
    assert run() == 0
    assert np.load(out / "train.npy").tolist() == [[-1, 0], [0, 0], [1, 0]]
    assert np.load(out / "test.npy").tolist() == [[3, 0]]
    assert lines(out / "votes.csv")[1:] == ["2,w00,pop", "0,w01,rock", "1,w00,jazz", "0,w00,blues"]
    assert lines(out / "train.csv")[1:] == ["0,blues,pop", "1,jazz,jazz", "2,pop,pop"]
    assert lines(out / "test.csv") == ["id,label", "3,rock"]


@pytest.mark.parametrize("name", ["labelme"])
def test_labelme_keeps_photos_votes_and_vectors_in_step(run, source, out, pixels_as_vectors):
    assert run() == 0
    assert lines(out / "train.csv") == [
        "id,path,label,true_label",
        "0,images/train_0000.jpg,street,forest",
        "1,images/train_0001.jpg,coast,coast",
    ]
    assert lines(out / "test.csv")[1:] == ["0,images/test_0000.jpg,street"]
    assert lines(out / "votes.csv")[1:] == ["0,w00,street", "1,w01,coast", "1,w00,coast"]
    copy = out / "images/train_0001.jpg"
    assert copy.read_bytes() == (source / "LabelMe" / PHOTOS[1]).read_bytes()
    with Image.open(copy) as photo:
        assert np.load(out / "train.npy")[1].tolist() == list(photo.getpixel((0, 0)))


@pytest.mark.parametrize("name", ["cifar10n"])
def test_cifar10n_can_be_read_back_as_images(run, out, pixels_as_vectors):
    assert run() == 0
    assert lines(out / "train.csv")[:2] == [
        "clean,aggregate,random1,worst",
        "airplane,automobile,bird,cat",
    ]
    assert lines(out / "test.csv") == ["label", "airplane", "automobile"]
    np.testing.assert_array_equal(np.load(out / "test.npy"), PIXELS[10:, 0, 0])
    images = load_one(Sources(out / "train", label_column="worst")).inputs
    np.testing.assert_array_equal([images.open(row, 32) for row in range(10)], PIXELS[:10])


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("adult", "adult.test", b"1, 2\n", "has 2 columns"),
        ("agnews", "dataset/samplesTest.csv", b"gt,text\n4,a\n", "class numbers from 0 to 3"),
        ("agnews", "dataset/samplesTest.csv", b"text\na\n", "lacks the columns gt"),
        ("agnews", "samplesTest.csv", b"", "have one name"),
        ("hausa", "data/hausa_newsclass/train_clean.tsv", b"news_title\tlabel\na\tb\n", "order"),
        ("music", "music_genre_mturk.csv", b"id,annotator,class\nq,Z,pop\n", "lacks: q"),
        ("music", "music_genre_mturk.csv", b"id,annotator,class\nb,Z,pop\n", "rows 1, 2"),
        ("labelme", "LabelMe/filenames_train.txt", b"gone.jpg\n", "lacks gone.jpg"),
        ("labelme", "LabelMe/answers.txt", b"1 2\n", "a row for each"),
        ("cifar10n", "cifar-10-batches-bin/test_batch.bin", b"short", "is truncated"),
        ("cifar10n", "cifar-10-batches-bin/data_batch_2.bin", bytes(2 * 3073), "their order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_named_and_nothing_is_left(
    run, source, out, capsys, file, content, message
):
    (source / file).write_bytes(content)
    assert run() == 1
    assert message in capsys.readouterr().err
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize("name", SETS)
def test_missing_files_are_named(name, tmp_path, capsys):
    assert main([name, str(tmp_path), "--out", str(tmp_path / "data")]) == 1
    error = capsys.readouterr().err
    assert f"{tmp_path} lacks " in error
    wanted = [file for file in TEXT_FILES.get(name, ["CIFAR-10_human.pt"]) if "yoruba" not in file]
    assert all(file.rpartition("/")[2] in error for file in wanted)


@pytest.mark.parametrize("name", ["adult"])
def test_nothing_is_overwritten(run, out, capsys):
    out.mkdir(parents=True)
    (out / "train.csv").write_text("mine")
    assert run() == 1
    assert "already exists" in capsys.readouterr().err
    assert lines(out / "train.csv") == ["mine"]
