import json
from dataclasses import asdict
from statistics import fmean, stdev

import numpy as np
import pytest
import torch

from anne.methods.defaults import resolve
from anne.methods.recipes import list_recipes
from anne.methods.settings import with_recipe
from anne.training.trainer import Trainer
from bench import epoch, reproduce
from tests.helpers import form_of

RECIPE = "anne-cifar10-sym50"


def table(capsys):
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def store(root, place, summary=None, data="cifar10", **changes):
    """What a run of the whole recipe would leave."""
    choices, _ = with_recipe({"recipe": RECIPE} | changes)
    settings = asdict(resolve(choices, form_of((3, 32, 32)), 50_000, 10, torch.device("cpu")))
    (folder := root / RECIPE / place).mkdir(parents=True)
    about = {"inputs": {"data": data}, "settings": settings}
    (folder / "settings.json").write_text(json.dumps(about))
    if summary:
        keys = ("samples", "best_accuracy", "last10_accuracy")
        (folder / "summary.json").write_text(json.dumps(dict(zip(keys, summary, strict=True))))


def test_with_no_rows_chosen_it_only_prints_every_row_as_not_run(tmp_path, capsys):
    assert reproduce.main(["--out", str(tmp_path)]) == 0
    rows = {row[0]: row[1:] for row in table(capsys)}
    assert {recipe.name for recipe in list_recipes()} <= set(rows)
    assert {(row[0], row[2]) for row in rows.values()} == {("not run", "not run")}
    assert rows["rankmatch-cifar10-sym50"] == ["not run", "95.6", "not run", "95.4", "", ""]
    assert rows["anne-webvision, ilsvrc12_top5"][1] == "92.68"
    assert not any(tmp_path.iterdir())
    assert {recipe.data for recipe in list_recipes()} == set(reproduce.FULL_SAMPLES)


def test_runs_that_depart_from_the_paper_are_marked_and_kept_apart(tmp_path, capsys):
    store(tmp_path, "a/seed-0", (50_000, 95, 94))
    store(tmp_path, "a/seed-1", (50_000, 97, 95), data="cifar10:/data", seed=1, workers=3)
    store(tmp_path, "a/seed-2", seed=2)
    store(tmp_path, "b/seed-0", (50_000, 80, 79), epochs=30)
    store(tmp_path, "c/seed-0", (9_000, 70, 69))
    store(tmp_path, "d/seed-0", (50_000, 60, 59), data="cifar100")
    store(tmp_path, "e/seed-0", kappa=0.5, lr=0.1)
    reproduce.main(["--out", str(tmp_path)])
    assert [row[1:] for row in table(capsys) if row[0] == RECIPE] == [
        ["96.00 ± 1.41", "96.2", "94.50 ± 0.71", "", "2 (+1 unfinished)", ""],
        ["80.00", "96.2", "79.00", "", "1", "30 of 300 epochs"],
        ["70.00", "96.2", "69.00", "", "1", "9,000 of 50,000 samples"],
        ["unfinished", "96.2", "unfinished", "", "0 (+1 unfinished)", "kappa=0.5; lr=0.1"],
        ["60.00", "96.2", "59.00", "", "1", "other data: cifar100"],
    ]


def test_it_goes_on_where_it_stopped(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, labels = epoch.generate(60)
    np.savez("tiny.npz", x=images[:, ::4, ::4], y=labels)
    command = f"{RECIPE} --seeds 0 1 --epochs 2 --data tiny.npz --test tiny.npz --device cpu"
    command = [*command.split(), "--set", "model=small-cnn"]
    begun, run_epoch = [], Trainer.run_epoch

    def stop_once(trainer, number, on_step):
        begun.append((trainer.settings.seed, number))
        if len(begun) == 4:
            raise KeyboardInterrupt
        return run_epoch(trainer, number, on_step)

    monkeypatch.setattr(Trainer, "run_epoch", stop_once)
    assert [reproduce.main(command) for _ in range(3)] == [130, 0, 0]
    assert begun == [(0, 0), (0, 1), (1, 0), (1, 1), (1, 1)]
    best = [json.loads(f.read_text())["best_accuracy"] for f in tmp_path.rglob("summary.json")]
    row = table(capsys)[-1]
    assert row[:3] == [RECIPE, f"{fmean(best):.2f} ± {stdev(best):.2f}", "96.2"]
    assert row[5:] == [
        "2",
        "2 of 300 epochs; other data: tiny.npz; other test: tiny.npz; model=small-cnn; "
        "60 of 50,000 samples",
    ]


def test_a_recipe_that_fails_does_not_stop_the_others(tmp_path, capsys):
    command = ["*-WebVision", "--data", f"webvision:{tmp_path}", "--out", str(tmp_path)]
    assert reproduce.main(command) == 1
    printed = capsys.readouterr()
    assert printed.err.count(" failed: ") == 2 and "not run" in printed.out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["anne-mnist*"], "No recipe matches 'anne-mnist*'"),
        ([RECIPE, "--set", "epoch=3"], "Did you mean epochs"),
        ([RECIPE, "--set", "seed=3"], "cannot change the seed"),
    ],
)
def test_mistakes_are_refused_before_any_run(command, message, tmp_path, capsys):
    assert reproduce.main([*command, "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
