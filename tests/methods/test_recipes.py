import math
import tomllib

import pytest
import torch

import anne
from anne.cli.recipes import recipes as command
from anne.data.readers.cifar import CIFAR10_CLASSES, CIFAR100_CLASSES
from anne.methods.defaults import resolve
from anne.methods.recipes import find_recipe, list_recipes
from anne.methods.settings import with_recipe
from anne.training.optimiser import stepped_lr
from tests.data import test_known as known
from tests.data import trees
from tests.helpers import form_of

RECIPES = {recipe.name: recipe for recipe in list_recipes()}


def resolved(recipe, samples=50_000, device="cpu", shape=(3, 32, 32), **choices):
    choices, _ = with_recipe({"recipe": str(recipe)} | choices)
    return resolve(choices, form_of(shape), samples, 10, torch.device(device))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """For each data set: its generated stand-in, and the changes that make a step cheap."""
    root = tmp_path_factory.mktemp("data")
    cifar10 = trees.build_parquet_splits(root / "a", CIFAR10_CLASSES[:3], size=(4, 4))
    cifar100 = trees.build_parquet_splits(root / "b", CIFAR100_CLASSES[:3], size=(4, 4))
    return {
        "cifar10": {"data": cifar10, "open_set_data": cifar100},
        "cifar100": {"data": cifar100},
        "animal10n": {"data": trees.build_animal10n(root / "c", classes=2), "image_size": 8},
        "webvision": {
            "data": trees.build_webvision(root / "d", labels=range(6)),
            "image_size": 75,  # the least that InceptionResNet-V2 takes
            "epoch_samples": 4,
        },
        "clothing1m": {
            "data": trees.build_clothing1m(root / "e"),
            "image_size": 16,
            "epoch_samples": 4,
            "pretrained": False,
        },
    }


@pytest.mark.parametrize("name", [name for name in RECIPES if RECIPES[name].published])
def test_every_recipe_takes_a_step_and_evaluates(name, data):
    recipe = RECIPES[name]
    changes = data[recipe.data] | {"epochs": 1, "warmup": 0}
    run = anne.train(recipe=name, device="cpu", progress=False, **changes)
    (epoch,) = run.metrics
    assert math.isfinite(epoch["loss"]) and "clean" in epoch
    assert run.model.head.weight.grad.any()
    assert recipe.published.keys() <= run.summary.keys()
    assert run.settings["model"] == recipe.settings["model"]
    assert ("real_noise_rate" in run.summary) == recipe.data.startswith("cifar")


@pytest.mark.parametrize("method", ["ce", "dividemix", "ssr", "anne", "rankmatch"])
def test_the_recipes_for_a_cpu_differ_only_in_their_method_and_noise(method, data):
    shared = ("model", "limit", "epochs", "lr", "batch_size", "strong_view", "normalisation")
    for noise in ("sym20", "sym50", "sym80", "worst"):
        own, plain = resolved(f"cpu-{method}-{noise}"), resolved(f"cpu-ce-{noise}")
        assert own.method == method and own.variant != "auto"
        assert all(getattr(own, key) == getattr(plain, key) for key in (*shared, "noise"))
    name = f"cpu-{method}-sym50"
    run = anne.train(data["cifar10"]["data"], recipe=name, epochs=2, warmup=1, progress=False)
    assert run.summary["compute_precision"] == "float32"
    assert (run.model.mean.flatten() / 255).tolist() == pytest.approx([0.4914, 0.4822, 0.4465])


def test_a_recipe_of_the_worst_labels_reads_cifar_10n_as_it_is_published(tmp_path, monkeypatch):
    known.build_cifar(tmp_path, known.CIFAR10, CIFAR10_CLASSES, monkeypatch)
    labels = {
        "clean_label": [3, 5] * 5,
        "aggre_label": [3] * 10,
        "worse_label": [5, 3] + [3, 5] * 4,
    }
    known.write_human_labels(tmp_path / "CIFAR-10_human.pt", **labels)
    data, options = f"{RECIPES['cpu-ce-worst'].data}:{tmp_path}", {"epochs": 1, "progress": False}
    assert anne.train(data, recipe="cpu-ce-worst", **options).summary["wrong_labels"] == 2
    with pytest.raises(anne.InputError, match=r"^--noise column:wrost: "):
        anne.train(data, noise="column:wrost", **options)


@pytest.mark.parametrize(("method", "warmup"), [("ssr", 0), ("dividemix", 30), ("rankmatch", 30)])
def test_a_method_that_needs_a_warm_up_has_one_in_any_recipe(method, warmup):
    assert resolved("anne-cifar10-sym50", method=method).warmup == warmup


def test_no_recipe_depends_on_its_data_or_device():
    for name, recipe in RECIPES.items():
        assert resolved(name) == resolved(name, 300, "cuda", (1, 400, 400))
        assert bool(recipe.source) == bool(recipe.published)
        assert recipe.ours >= ({"nu", "warmup", "lr"} if name.startswith("rankmatch") else set())


def test_recipes_hold_the_published_values():
    cifar = resolved("anne-cifar10-sym90")
    assert (cifar.gamma_r, cifar.gamma_e, cifar.warmup, cifar.kappa) == (0.8, 0.7, 0, None)
    assert (cifar.epochs, cifar.batch_size, cifar.lr, cifar.mixup_alpha) == (300, 128, 0.02, 4)
    assert (cifar.otsu, cifar.precision, cifar.augment_operations) == (
        "deviation",
        "float32",
        "released",
    )
    assert cifar.drop_last and cifar.weak_view_first and cifar.cudnn_benchmark
    assert resolved("anne-cifar100-idn30-aknn-fine").warmup == 30
    assert resolved("rankmatch-cifar100-sym90-no-rcl").lambda_n == 8
    assert "lambda_n" in RECIPES["rankmatch-cifar10-asym40"].ours
    assert "lambda_n" not in RECIPES["rankmatch-cifar10-sym50-no-scv"].ours
    rates = [stepped_lr(resolved("anne-webvision"), epoch) for epoch in (49, 50, 99, 100)]
    assert rates == pytest.approx([1e-2, 1e-3, 1e-3, 1e-4])


def test_a_file_extends_a_recipe_and_a_choice_beats_both(tmp_path):
    trees.write(tmp_path / "base.toml", '\ufeffextends = "anne-cifar10-sym50"\nlr = 0.3\nk = 7')
    mine = trees.write(tmp_path / "mine.toml", 'extends = "base.toml"\nk = 9\nnoise = "none"')
    settings = resolved(mine, epochs="5")
    assert (settings.lr, settings.k, settings.noise, settings.epochs) == (0.3, 9, None, 5)
    assert (find_recipe(mine).data, find_recipe(mine).published) == ("cifar10", {})
    assert not resolved("rankmatch-clothing1m", model="small-cnn").pretrained


def test_only_a_recipe_of_auto_adapts_to_its_data(tmp_path):
    pinned = trees.write(tmp_path / "a.toml", 'variant = "released"')
    free = trees.write(tmp_path / "b.toml", "seed = 1")
    assert resolved(pinned, 300) == resolved(pinned)
    assert (resolved(free, 300).batch_size, resolved(free).batch_size) == (64, 128)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gama_r = 0.5", r"mine.toml: There is no setting 'gama_r'. Did you mean gamma_r"),
        ("lr = -1", "mine.toml: lr cannot be -1"),
        ("lr: 1", "not TOML.*line 1"),
        ("data = 3", "data must be a path"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "absent.toml"', "Cannot read the recipe"),
        ('extends = "anne-cifar10-sym5"', "Did you mean anne-cifar10-sym50"),
        ("lr = 1", "nothing to train on"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, message):
    with pytest.raises(anne.InputError, match=message):
        anne.train(recipe=trees.write(tmp_path / "mine.toml", text))


def test_the_command_lists_figures_and_prints_a_recipe_that_loads(capsys, tmp_path):
    command()
    rows = [line.split(maxsplit=3) for line in capsys.readouterr().out.splitlines()]
    assert ["rankmatch-cifar10-sym90", "92.6", "92.1", "RankMatch, Table 1"] in rows
    command("rankmatch-clothing1m")
    text = capsys.readouterr().out
    assert "nu = 0.95  # ours" in text
    assert tomllib.loads(text) == {"data": "clothing1m"} | RECIPES["rankmatch-clothing1m"].settings
