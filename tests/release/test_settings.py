"""Every documented setting, method, variant, network and recipe is still taken."""

from pathlib import Path

import pytest
import torch

import anne
from tests.release.support import STORED, clusters, command, pictures, read_json

QUICK = {"method": "anne", "variant": "released", "model": "mlp", "epochs": 1, "warmup": 0}

# Each group holds settings that its method honours, with values that are not the defaults.
GROUPS = {
    "schedule": {
        "seed": 7,
        "limit": 45,
        "holdout": 0.2,
        "noise": "sym:0.2",
        "epochs": 3,
        "batch_size": 20,
        "lr": 0.03,
        "final_lr_share": 0.5,
        "momentum": 0.8,
        "weight_decay": 0.001,
        "warmup": 1,
        "warmup_method": "ssr",
        "warmup_relabels": False,
        "probs_memory": 0.4,
    },
    "steps": {"epochs": 3, "epoch_samples": 24, "lr_steps": (1, 2), "lr_step_factor": 0.5},
    "selection": {
        "gamma_r": 0.8,
        "gamma_e": 0.3,
        "kmin": 3,
        "kmin_factor": 3,
        "kmax": None,
        "neighbours": "set",
        "include_self": False,
        "balance_votes": False,
        "fine_fit": "set",
        "fine_score": "squared",
        "kappa": 0.5,
        "small_class_votes": 4,
    },
    "rules": {
        "high_rule": "aknn",
        "low_rule": "fine",
        "kmin_high": 2,
        "kmin_high_factor": 3,
        "kmax": 12,
        "kappa": "auto",
    },
    "ssr": {"method": "ssr", "k": 5},
    "loss": {
        "mixup_alpha": 0.7,
        "balance_classes": False,
        "consistency_on": "noisy",
        "consistency_weight": 0.5,
        "head_hidden": 6,
        "head_width": 5,
        "weak_noise": 0.05,
        "strong_noise": 0.2,
        "strong_dropout": 0.1,
    },
    "rankmatch": {
        "method": "rankmatch",
        "confident_share": 0.5,
        "confident_of": "predicted",
        "confident_above": 0.8,
        "prototypes": 3,
        "prototype_votes": 2,
        "lambda_n": 0.5,
        "nu": 0.7,
        "rank_channels": 3,
        "rank_weight": 0.5,
        "diversity_weight": 0.3,
    },
    "no-voting": {"method": "rankmatch", "confidence_voting": False, "lambda_n": "auto"},
    "views": {
        "model": "small-cnn",
        "pretrained": False,
        "image_size": 6,
        "crop": "random",
        "crop_share": 0.875,
        "shift": 2,
        "flip": False,
        "strong_view": "randaugment",
        "workers": 0,
        "precision": "float32",
    },
}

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


def as_typed(value):
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


@pytest.mark.parametrize("group", GROUPS)
def test_settings_are_keywords(group):
    assert_holds(train(**GROUPS[group]).settings, GROUPS[group])


# Several groups at once, since a command's time goes into drawing its curves.
@pytest.mark.parametrize(
    "groups", ["schedule selection loss", "steps rules", "ssr views", "rankmatch", "no-voting"]
)
def test_settings_follow_set(stored, groups):
    settings = QUICK | {k: v for group in groups.split() for k, v in GROUPS[group].items()}
    data = "inputs/features.npz" if settings["model"] == "mlp" else "inputs/photos"
    assignments = " ".join(f"--set {key}={as_typed(value)}" for key, value in settings.items())
    command(f"train {data} {assignments} --out run")
    assert_holds(read_json("run/settings.json")["settings"], settings)


def test_a_run_records_every_setting_that_it_did():
    assert (
        train().settings.keys() >= read_json(STORED / "runs/own/settings.json")["settings"].keys()
    )


def test_the_rate_falls_at_the_steps():
    run = train(lr=0.04, **GROUPS["steps"])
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


@pytest.mark.parametrize("model", ["preact-resnet18", "vgg19-bn", "resnet10t"])
def test_networks_are_found_by_name(model):
    run = train(6, model=model, method="ce", image_size=8)
    assert run.settings["model"] == model
    assert run.model(torch.zeros(2, 3, 8, 8)).shape == (2, 3)


def test_open_set_noise_draws_from_other_data(stored):
    run = train(noise="open:0.1,0.25", open_set_data="inputs/new-features.npy")
    assert (run.samples["true_label"] == "(open set)").sum() == 12


def test_compile_passes_the_network_to_torch(monkeypatch):
    compiled = []
    monkeypatch.setattr(torch, "compile", lambda model, **_: compiled.append(model) or model)
    train(compile=True)
    assert compiled


def test_tensorboard_logs_into_the_run(tmp_path):
    train(tensorboard=True, out=tmp_path)
    assert list(tmp_path.glob("tensorboard/*tfevents*"))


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


def test_choices_override_a_recipe():
    settings = train(recipe="anne-cifar10-sym90", lr=0.5).settings
    assert_holds(settings, {"noise": "sym:0.9", "gamma_e": 0.7, "lr": 0.5, "epochs": 1})


def test_a_recipe_file_takes_every_documented_key(stored):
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
