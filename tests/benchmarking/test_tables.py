"""The tables and curves, from runs whose figures are made up."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from anne.benchmarking.cells import Cell
from anne.benchmarking.curves import draw_bands
from anne.benchmarking.grid import make_grid
from anne.benchmarking.report import report
from anne.benchmarking.results import FULL_SAMPLES
from anne.data.loading import Sources
from anne.errors import InputError
from anne.methods.recipes import list_recipes

RECIPE, OUT = "anne-cifar10-sym50", Path("out")

pytestmark = pytest.mark.usefixtures("anne")


def cell(recipe=None, data=None, device="cpu", **settings):
    sources = Sources(data or (None if recipe else "cifar10"))
    (job,) = make_grid(sources, [recipe] if recipe else [], [], [], settings, device, OUT)
    return job.cell


def store(cell, seed, scores=None, *, resolved=None, **summary):
    """What a run would leave. Without scores, it has not finished."""
    cell.save(OUT)
    (folder := cell.run_folder(OUT, seed)).mkdir()
    settings = {"model": "mlp", "seed": seed} | cell.settings | (resolved or {})
    (folder / "settings.json").write_text(json.dumps({"settings": settings}))
    if scores:
        records = [{"epoch": n, "test_accuracy": score} for n, score in enumerate(scores, 1)]
        (folder / "metrics.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
        figures = {"best_accuracy": max(scores), "last10_accuracy": sum(scores) / len(scores)}
        figures |= {"last_accuracy": scores[-1], "scored_on": "test", "epochs": len(scores)}
        about = {"samples": 50_000, "compute_precision": "float32"}
        (folder / "summary.json").write_text(json.dumps(figures | about | summary))


def rows(text):
    lines = [line for line in text.splitlines() if line.startswith("|")]
    header, _, *body = [[part.strip() for part in line[2:-2].split(" | ")] for line in lines]
    return [dict(zip(header, row, strict=True)) for row in body]


def table(*columns):
    report(OUT, [])
    return [[row[key] for key in columns] for row in rows((OUT / "results.md").read_text())]


def test_a_grid_has_the_networks_three_figures_and_the_seeds_of_each_cell():
    store(cell(method="ce", noise="sym:0.5"), 0, [70, 60])
    store(cell(method="ce", noise="sym:0.5"), 1, [74, 62])
    store(cell(noise="sym:0.5"), 0, [80, 90], last_accuracy=92, network_accuracy=90)
    store(cell(), 0)
    assert table("Epoch", "Method", "sym:0.5", "none") == [
        ["Last", "ce", "61.0 ± 1.4 (2)", "not run"],
        ["Last", "anne", "90.0 (1)", "unfinished"],
        ["Last ten", "ce", "66.5 ± 2.1 (2)", "not run"],
        ["Last ten", "anne", "85.0 (1)", "unfinished"],
        ["Best", "ce", "72.0 ± 2.8 (2)", "not run"],
        ["Best", "anne", "90.0 (1)", "unfinished"],
    ]
    assert pd.read_csv(OUT / "runs.csv")["model_accuracy"].tolist() == [60, 62, 92]
    latex = (OUT / "results.tex").read_text()
    assert r"Last & ce & 61.0 $\pm$ 1.4 (2) & not run \\" in latex
    assert "picked on the test set" in latex and "Precision: float32." in latex


def test_the_band_is_one_deviation_about_the_mean():
    for seed, scores in enumerate([[10, 50], [20, 50], [30, 50]]):
        store(cell(), seed, scores)
    store(cell(noise="sym:0.5"), 0, [5, 6])
    first, second = draw_bands(report(OUT, [])).axes
    assert (first.get_title(), second.get_title()) == ("Noise none", "Noise sym:0.5")
    assert first.lines[0].get_xydata().tolist() == [[1, 20], [2, 50]]
    corners = first.collections[0].get_paths()[0].vertices
    assert set(map(tuple, corners)) == {(1, 10), (1, 30), (2, 50)}


def test_unlike_runs_of_one_method_are_never_averaged():
    store(cell(), 0, [10])
    store(cell(), 1, [20], compute_precision="bfloat16")
    store(cell(lr=0.1), 0, [30], resolved={"warmup": 1})
    store(cell(lr=0.1), 1, [40], resolved={"warmup": 2})
    store(cell(device="cuda"), 0, [50])
    assert table("Method", "none")[:5] == [
        ["anne (on cpu; precision=float32)", "10.0"],
        ["anne (on cpu; precision=bfloat16)", "20.0"],
        ["anne (lr=0.1; on cpu; warmup=1)", "30.0"],
        ["anne (lr=0.1; on cpu; warmup=2)", "40.0"],
        ["anne (on cuda)", "50.0"],
    ]


def test_ablations_and_several_data_sets_go_by_recipe():
    for name, prototypes in {"whole": 5, "ablated": 1}.items():
        Path(f"{name}.toml").write_text(f'method = "rankmatch"\nprototypes = {prototypes}')
        store(cell(f"{name}.toml", "cifar10"), 0, [prototypes])
    assert table("Recipe", "Last") == [["whole.toml", "5.00"], ["ablated.toml", "1.00"]]
    Path("whole.toml").write_text('method = "rankmatch"\nprototypes = 9')
    store(cell("whole.toml", "cifar100"), 0, [9])
    assert table("Changes") == [
        ["prototypes=5; data: cifar10"],
        ["data: cifar10"],
        ["prototypes=9; data: cifar100"],
    ]


def test_runs_that_depart_from_the_paper_are_marked_and_kept_apart():
    store(cell(RECIPE), 0, [95])
    store(cell(RECIPE, workers=3, epochs=300), 1, [97])
    store(cell(RECIPE), 2)
    store(cell(RECIPE), 3, [70], samples=9_000)
    store(cell(RECIPE, epochs=30), 0, [80])
    store(cell(RECIPE, "cifar100"), 0, [60])
    store(cell(RECIPE, method="ssr", lr=0.1), 0)
    assert table("Best", "Best, published", "Seeds", "Changes") == [
        ["96.00 ± 1.41", "96.2", "2 (+1 unfinished)", ""],
        ["70.00", "96.2", "1", "9,000 of 50,000 samples"],
        ["80.00", "96.2", "1", "30 of 300 epochs"],
        ["60.00", "96.2", "1", "other data: cifar100"],
        ["unfinished", "96.2", "0 (+1 unfinished)", "lr=0.1; method=ssr"],
    ]


def test_with_no_seeds_every_published_row_is_printed(anne):
    def printed():
        status, text, _ = anne("--recipe 'anne-*' 'rankmatch-*' --seeds 0 --device cpu --out out")
        assert status == 0
        return rows(text)

    published = [recipe for recipe in list_recipes() if recipe.published]
    found = {row["Recipe"]: row for row in printed()}
    assert {recipe.name for recipe in published} <= set(found) and not OUT.exists()
    assert {row["Best"] for row in found.values()} == {"not run"}
    assert found["rankmatch-cifar10-sym50"]["Last ten, published"] == "95.4"
    assert found["anne-webvision, ilsvrc12_top5"]["Best, published"] == "92.68"
    assert {recipe.data for recipe in published} == set(FULL_SAMPLES)

    store(cell(RECIPE, "cifar10:elsewhere", "cuda"), 0, [95])
    (row,) = (row for row in printed() if row["Recipe"] == RECIPE)
    assert row["Best"] == "95.00" and "Changes" not in row


def test_a_users_words_stay_words():
    name, plain = "=../../_a|$\\b{%\n<i>", cell()
    odd = replace(plain, settings=plain.settings | {"method": name, "noise": "column:$\\x$"})
    store(odd, 0, [50])
    figure = draw_bands(report(OUT, []))
    assert odd.run_folder(OUT, 0).resolve().parent.parent == (OUT / "runs").resolve()
    assert pd.read_csv(OUT / "results.csv")["method"][0] == f"'{name}"
    assert r"| =../../\_a\|\$\\b{%\\n\<i\> |" in (OUT / "results.md").read_text()
    escaped = r"\_a\textbar{}\$\textbackslash{}b\{\%\textbackslash{}n\textless{}i\textgreater{} &"
    assert escaped in (OUT / "results.tex").read_text()
    assert figure.axes[0].get_legend().get_texts()[0].get_text().startswith("=../../_a|$")


def test_a_cells_name_never_changes():
    """Folders that exist are read by it."""
    settings = {"method": "ce", "noise": "sym:0.5", "learner": "network"}
    named = Cell(None, settings, {"data": "cifar10"}, "cpu", {}, {}, None, {}, [0, 0]).name
    assert named == cell(**settings).name == "ce-sym-0-5-8133656dd903"


@pytest.mark.parametrize("name", ["cell.json", "seed-0/summary.json"])
def test_a_damaged_file_is_named(name):
    store(cell(), 0, [50])
    (OUT / "runs" / cell().name / name).write_text("{")
    with pytest.raises(InputError, match=name):
        report(OUT, [])
