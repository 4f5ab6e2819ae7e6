"""Makes `stored/29911c2`: generated inputs, and what the release wrote for them.

It needs Chromium, and the Python of a clean checkout of the release:

    git worktree add ../release 29911c2 && make -C ../release test
    OMP_NUM_THREADS=1 ../release/.venv/bin/python -m tests.storage.make_29911c2
"""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image
from playwright.sync_api import sync_playwright

import anne
from tests.storage.support import (
    APPLICATIONS,
    AUDITS,
    MADE_IN,
    NEW_DATA,
    STORED,
    clusters,
    command,
    named,
    own_module,
    pictures,
)

RELEASE = "29911c2"
WRONG = [0, 7, 14, 21, 28]
WORDS = [[f"{topic}{number}" for number in range(6)] for topic in ("nest", "hive", "purr")]
SMALL_HEADS = {"head_hidden": 4, "head_width": 4}
FINISHED = {"epochs": 4, "batch_size": 16, "progress": False} | SMALL_HEADS
# Two steps are left after the kill, since training amplifies another CPU's rounding.
KILLED = {"epochs": 3, "warmup": 1, "batch_size": 24, "progress": False} | SMALL_HEADS
EPOCHS_BEFORE_THE_KILL = 2


def require_the_release():
    def git(*words):
        folder = Path(anne.__file__).parent
        return subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True).stdout

    if not git("rev-parse", "HEAD").startswith(RELEASE) or git("status", "--porcelain", "-uno"):
        sys.exit(f"{anne.__file__} is not of a clean checkout of {RELEASE}.\n\n{__doc__}")


def mislabelled(truth):
    given = truth.copy()
    given[WRONG] = (truth[WRONG] + 1) % 3
    return given


def write_arrays():
    features, truth = clusters()
    np.savez("inputs/features.npz", x=features, y=named(mislabelled(truth)))
    np.save("inputs/features.npy", features)
    np.save("inputs/new-features.npy", 0.4 * clusters(9, seed=1)[0])
    # The empty line sets the table's rows apart from the samples', which adds the column `row`.
    lines = ["label", "", *named(mislabelled(truth)), ""]
    Path("inputs/features.csv").write_text("\n".join(lines))
    # Narrow, for a small dense layer, and yet tall enough to be pooled twice.
    np.savez("inputs/pixels.npz", x=pictures(48, 9, 2)[0], y=mislabelled(truth))
    np.save("inputs/new-pixels.npy", pictures(9, 9, 2, seed=1)[0] // 2 + 40)


def write_parquet():
    def table(features):
        frame = pd.DataFrame(features, columns=["width", "depth", "mass", "age", "legs", "speed"])
        frame["legs"] = (3 * frame["legs"]).round().astype(int)
        frame.insert(0, "id", [f"row-{row}" for row in range(len(frame))])
        frame.insert(3, "habitat", np.resize(["field", "wood"], len(frame)))
        return frame

    features, truth = clusters()
    table(features).assign(label=named(mislabelled(truth))).to_parquet("inputs/table.parquet")
    table(0.4 * clusters(9, seed=1)[0]).to_parquet("inputs/new-table.parquet")


def write_texts():
    random, truth = np.random.default_rng(0), np.arange(57) % 3
    texts = pd.DataFrame(
        {
            "key": [f"text-{row}" for row in range(len(truth))],
            "body": [" ".join(random.choice(WORDS[label], 12)) for label in truth],
            "topic": named(mislabelled(truth)),
            "source": "generated",
        }
    )
    texts[:48].to_csv("inputs/texts.csv", index=False)
    texts[48:][["body"]].to_csv("inputs/new-texts.csv", index=False)


def write_photos():
    """Of several sizes, with two copies, an odd one out, and one that is also among the new."""
    pixels, truth = pictures(42, 3, 3)
    pixels[30], pixels[37] = pixels[3], pixels[4]
    pixels[35] = 255 * (np.indices((3, 3, 3)).sum(axis=0) % 2)
    pixels[35, :, :, 2] = 0
    rows = []
    for row, label in enumerate(named(mislabelled(truth))):
        image = Image.fromarray(pixels[row]).resize((6 + row % 3, 6))
        path = Path("inputs", "new-photos" if row >= 36 else f"photos/{label}", f"{row:02}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
        rows.append((f"{label}/{path.name}", label, f"note {row}"))
    table = pd.DataFrame(rows[:36], columns=["path", "label", "note"])
    table.to_csv("inputs/photos.csv", index=False)


def write_encoders():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.Dinov2Config(image_size=28, patch_size=14, mlp_ratio=1, **sizes)
    transformers.Dinov2Model(config).save_pretrained("encoders/images")
    transformers.BitImageProcessor().save_pretrained("encoders/images")

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *np.ravel(WORDS).tolist()]
    config = transformers.BertConfig(
        vocab_size=len(words), intermediate_size=8, max_position_embeddings=32, **sizes
    )
    transformers.BertModel(config).save_pretrained("encoders/texts")
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoders/texts")


def write_finished_runs():
    texts = {"text_column": "body", "label_column": "topic", "id_column": "key"}
    arguments = {
        "features": {"data": "inputs/features.npz", "noise": "sym:0.1", "holdout": 0.2},
        "pixels": {"data": "inputs/pixels.npz", "method": "rankmatch"},
        "parquet": {"data": "inputs/table.parquet"},
        "texts": {"data": "inputs/texts.csv", "encoder": "encoders/texts"} | texts,
        "photos": {"data": "inputs/photos", "image_size": 2, "crop_share": 0.75},
        "embedded-photos": {"data": "inputs/photos", "encoder": "encoders/images"},
    }
    for name, data in NEW_DATA.items():
        anne.train(**arguments[name], **FINISHED, out=f"runs/{name}")
        anne.load(f"runs/{name}").predict_proba(data).to_csv(f"expected/{name}-probabilities.csv")
        command(f"predict runs/{name} {data} --out expected/{name}-predictions.csv")


def write_own_run():
    torch.manual_seed(0)
    run = anne.train("inputs/features.npz", model=own_module(), **FINISHED, out="runs/own")
    run.classifier.predict_proba(NEW_DATA["features"]).to_csv("expected/own-probabilities.csv")


def train_to_be_killed(name, out):
    torch.manual_seed(0)
    if name == "npz":
        return anne.train("inputs/features.npz", noise="sym:0.1", **KILLED, out=out)
    return anne.train("inputs/table.parquet", model=own_module(), **KILLED, out=out)


def train_and_die(name):
    from anne.training.folder import RunFolder

    keep = RunFolder.keep

    def keep_then_die(folder, checkpoint):
        keep(folder, checkpoint)
        if len(checkpoint.history) == EPOCHS_BEFORE_THE_KILL:
            os.kill(os.getpid(), signal.SIGKILL)

    RunFolder.keep = keep_then_die
    train_to_be_killed(name, f"killed/{name}")


def write_killed_runs():
    for name, new in {"npz": NEW_DATA["features"], "parquet": NEW_DATA["parquet"]}.items():
        process = multiprocessing.get_context("fork").Process(target=train_and_die, args=[name])
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        alone = Path("expected", f"left-alone-{name}")
        run = train_to_be_killed(name, alone)
        run.classifier.predict_proba(new).to_csv(alone / "probabilities.csv")
        for file in ("model.safetensors", "settings.json", "summary.json"):
            (alone / file).unlink()


def write_audits_and_decisions():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, arguments in AUDITS.items():
            command(f"audit {arguments} --out audits/{name}")
            page = browser.new_context(offline=True).new_page()
            page.goto(Path(f"audits/{name}/report.html").resolve().as_uri() + "#suspects")
            page.wait_for_selector(".facts code")
            page.keyboard.type("akdr=moth\n")  # accept, keep, drop, and relabel as a formula
            with page.expect_download() as download:
                page.click("#export")
            download.value.save_as(f"decisions/{name}.csv")
    for name, arguments in APPLICATIONS.items():
        command(f"apply {arguments} --out expected/applied-{name}.csv")
    tables = {path.read_bytes() for path in Path("expected").glob("applied-*")}
    assert len(tables) == len(APPLICATIONS), "a flag changes nothing, so no test would miss it"


def write_recipe_names():
    names = [line.split()[0] for line in command("recipes").splitlines()[1:-1]]
    Path("expected/recipes.txt").write_text("\n".join(names) + "\n")


def drop_what_no_test_opens():
    for pattern in (
        "**/.lock",
        "**/curves.png",
        "**/checkpoint-previous.safetensors",
        "runs/*/checkpoint.safetensors",
        "expected/*/checkpoint.safetensors",
        "audits/texts/report.html",
        "audits/features/report.html",
    ):
        for path in list(Path().glob(pattern)):
            path.unlink()


def main():
    require_the_release()
    Path(MADE_IN).mkdir()
    try:
        os.chdir(MADE_IN)
        os.environ["ANNE_CACHE"] = "cache"
        for folder in ("inputs", "expected"):
            Path(folder).mkdir()
        write_arrays()
        write_parquet()
        write_texts()
        write_photos()
        write_encoders()
        write_killed_runs()
        write_finished_runs()
        write_own_run()
        write_audits_and_decisions()
        write_recipe_names()
        drop_what_no_test_opens()
        shutil.rmtree(STORED, ignore_errors=True)
        shutil.copytree(MADE_IN, STORED)
    finally:
        shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main()
