"""Settings, presets and keys of recipes that no other test uses."""

from pathlib import Path

import pytest

import anne
from tests.storage.conftest import stored  # noqa: F401
from tests.storage.support import STORED, clusters, command, pictures, read_json

QUICK = {"method": "anne", "variant": "released", "model": "mlp", "epochs": 1, "warmup": 0}


# paper, released
PRESETS = {
    "anne": {
        "neighbours": ("set", "all"),
        "fine_fit": ("set", "all"),
        "include_self": (False, True),
        "balance_votes": (False, True),
        "kmax": (None, 200),
        "fine_score": ("squared", "absolute"),
        "consistency_on": ("noisy", "all"),
        "warmup_method": ("ce", "ssr"),
        "mixup_alpha": (4, 4),
        "kappa": (None, None),
        "probs_memory": (0, 0),
        "small_class_votes": (None, None),
        "gamma_r": (0.9, 0.9),
        "gamma_e": (0.1, 0.1),
        "kmin": (40, 40),
    },
    "rankmatch": {
        "warmup_method": ("ce", "ce"),
        "confident_of": ("mean", "mean"),
        "balance_classes": (False, False),
        "lambda_n": (1, 1),
        "nu": (0.95, 0.95),
        "rank_weight": (1, 1),
        "diversity_weight": (1, 1),
    },
}


def train(count=48, **settings):
    settings = QUICK | settings
    inputs, labels = clusters(count) if settings["model"] == "mlp" else pictures(count)
    return anne.train(inputs, labels=labels, progress=False, **settings)


def assert_holds(resolved, chosen):
    def plain(value):
        return tuple(value) if isinstance(value, list) else value

    assert {key: plain(resolved[key]) for key in chosen} == chosen


def test_the_rate_falls_at_the_steps():
    run = train(lr=0.04, epochs=3, epoch_samples=24, lr_steps=(1, 2), lr_step_factor=0.5)
    assert [record["lr"] for record in run.metrics] == pytest.approx([0.04, 0.02, 0.01])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("method", name) for name in ("aknn", "fine", "small-loss", "ce")),
        ("variant", "auto"),
        ("warmup_method", "ce"),
        ("noise", "asym:0.3"),
        ("noise", "asym:0.3,0=1,1=0"),
        ("noise", "idn:0.3"),
        *(("precision", name) for name in ("auto", "bfloat16", "float16")),
    ],
)
def test_other_values_for_features(key, value):
    assert train(**{key: value}).settings[key] == value


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("crop", "centre"),
        ("crop", "resized"),
        *(("strong_view", name) for name in ("cutout", "autoaugment", "autoaugment-imagenet")),
    ],
)
def test_other_values_for_images(key, value):
    assert train(12, model="small-cnn", **{key: value}).settings[key] == value


@pytest.mark.usefixtures("stored")
def test_open_set_noise_draws_from_other_data():
    run = train(noise="open:0.1,0.25", open_set_data="inputs/new-features.npy")
    assert (run.samples["true_label"] == "(open set)").sum() == 12


@pytest.mark.parametrize("method", PRESETS)
@pytest.mark.parametrize(("column", "variant"), [(0, "paper"), (1, "released")])
def test_the_published_variants_keep_their_presets(method, column, variant):
    preset = {key: values[column] for key, values in PRESETS[method].items()}
    assert_holds(train(method=method, variant=variant).settings, preset)


def test_every_recipe_is_still_listed():
    listed = {line.split()[0] for line in command("recipes").splitlines() if line.strip()}
    assert listed >= set((STORED / "expected/recipes.txt").read_text().split())


def test_a_printed_recipe_can_be_trained(tmp_path):
    recipe = tmp_path / "copy.toml"
    recipe.write_text(command("recipes rankmatch-cifar10-sym50"), encoding="utf-8")
    assert_holds(train(recipe=recipe).settings, {"noise": "sym:0.5", "lr": 0.02})


@pytest.mark.usefixtures("stored")
def test_a_recipe_file_takes_every_documented_key():
    Path("base.toml").write_text('model = "mlp"\nepochs = 1\n')
    Path("mine.toml").write_text(
        """
        extends = ["anne-cifar10-sym90", "cifar", "base.toml"]
        data = "inputs/features.npz"
        noise = "none"
        lr = 0.07
        source = "A notebook"
        published = { best_accuracy = 90.0 }
        ours = ["lr"]
        """
    )
    command("train --recipe mine.toml --out run")
    chosen = {"gamma_e": 0.7, "model": "mlp", "epochs": 1, "noise": None, "lr": 0.07}
    assert_holds(read_json("run/settings.json")["settings"], chosen)
