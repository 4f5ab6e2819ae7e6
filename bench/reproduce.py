"""Runs recipes over several seeds, and prints our accuracy beside the published figure.

    python -m bench.reproduce [RECIPE]... [--seeds N...] [--epochs N] [--set KEY=VALUE]...

A RECIPE may be a pattern, such as 'anne-cifar10-sym*'. The same command goes on where it stopped.
With no RECIPE, it trains nothing and prints the whole table.
"""

import argparse
import hashlib
import json
import re
import sys
from collections import defaultdict
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch

import anne
from anne.data.inputs.images import Images
from anne.data.inputs.network import Form
from anne.data.readers.known import find_known
from anne.errors import InputError
from anne.methods.defaults import resolve
from anne.methods.recipes import Recipe, list_recipes
from anne.methods.settings import Settings, check_choices, with_recipe

# A run on under 99% of these is marked. The slack admits damaged files, and WebVision's is rounded.
FULL_SAMPLES = {
    "cifar10": 50_000,
    "cifar100": 50_000,
    "animal10n": 50_000,
    "webvision": 66_000,
    "clothing1m": 1_000_000,
}
# Settings that leave a run the published one.
NEUTRAL = ("recipe", "seed", "workers", "compile", "tensorboard")

Summary = dict[str, Any] | None  # None until the run has finished


def choose(patterns: list[str]) -> list[Recipe]:
    recipes, chosen = list_recipes(), dict[str, Recipe]()
    for pattern in patterns:
        matches = {r.name: r for r in recipes if fnmatchcase(r.name, pattern.lower())}
        if not matches:
            raise InputError(f"No recipe matches {pattern!r}. `anne recipes` lists them.")
        chosen |= matches
    return list(chosen.values())


def departures(recipe: Recipe, inputs: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """How a run differs from the published one, in words."""
    # A published recipe means the same on any data and device, so any will do here.
    choices, _ = with_recipe({"recipe": recipe.name})
    published = asdict(resolve(choices, Form(Images, (3, 32, 32)), 50_000, 10, torch.device("cpu")))
    changed = {
        key: value
        for key, value in Settings.check(settings).items()
        if key not in NEUTRAL and value != published[key]
    }
    marks = []
    if epochs := changed.pop("epochs", None):
        marks.append(f"{epochs} of {published['epochs']} epochs")
    for role in ("data", "test"):
        if (data := inputs.get(role)) and not (role == "data" and _is_own(data, recipe)):
            marks.append(f"other {role}: {data}")
    return marks + [f"{key}={value}" for key, value in sorted(changed.items())]


def _is_own(data: str, recipe: Recipe) -> bool:
    known = find_known(data)
    return known is not None and known.name == recipe.data


def folder_name(marks: list[str]) -> str:
    """Each variation of a recipe has its own runs, so that a trial never blocks the real one."""
    if not marks:
        return "unchanged"
    words = " ".join(marks)
    digest = hashlib.sha256(words.encode(errors="surrogateescape")).hexdigest()[:8]
    return f"{re.sub('[^a-zA-Z0-9_]+', '-', words)[:40].strip('-')}-{digest}"


def train_all(recipes: list[Recipe], options: argparse.Namespace) -> bool:
    """A seed of every recipe before the next seed. A failure stops only its own recipe."""
    pairs = (text.partition("=")[::2] for text in options.set)
    settings: dict[str, Any]
    settings = {key: None if value.lower() == "none" else value for key, value in pairs}
    if clash := {"recipe", "seed"} & set(settings):
        raise InputError(f"--set cannot change the {min(clash)}: see --help.")
    settings |= {} if options.epochs is None else {"epochs": options.epochs}
    check_choices(settings)
    inputs, failed = {"data": options.data, "test": options.test}, set()
    for seed in options.seeds:
        for recipe in recipes:
            variation = folder_name(departures(recipe, inputs, settings))
            out = options.out / recipe.name / variation / f"seed-{seed}"
            if recipe.name in failed or (out / "summary.json").exists():
                continue
            print(f"{recipe.name}, seed {seed}, in {out}", file=sys.stderr)
            run = {"recipe": recipe.name, "seed": seed, "device": options.device, "out": out}
            try:
                anne.train(**inputs, **settings, **run, resume=True)
            except InputError as error:
                print(f"{recipe.name} failed: {error}", file=sys.stderr)
                failed.add(recipe.name)
    return not failed


def results(recipe: Recipe, root: Path) -> dict[str, list[Summary]]:
    """The recipe's runs, by their departures. These come from what each run itself recorded."""
    found = defaultdict(list)
    for file in sorted((root / recipe.name).glob("*/seed-*/settings.json")):
        about, ending = _read(file), file.with_name("summary.json")
        summary = _read(ending) if ending.exists() else None
        marks = departures(recipe, about["inputs"], about["settings"])
        full = FULL_SAMPLES[str(recipe.data)]
        if summary and summary["samples"] < 0.99 * full:
            marks.append(f"{summary['samples']:,} of {full:,} samples")
        found["; ".join(marks)].append(summary)
    return dict(sorted(found.items()))


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}") from error


def rows(recipe: Recipe, root: Path) -> list[list[str]]:
    """One for each published measure, and each variation that was run."""
    measures = [key.removeprefix("best_") for key in recipe.published if key.startswith("best_")]
    table = []
    for marks, runs in (results(recipe, root) or {"": []}).items():
        summaries = [summary for summary in runs if summary]
        seeds = str(len(summaries)) if runs else ""
        if unfinished := len(runs) - len(summaries):
            seeds += f" (+{unfinished} unfinished)"
        for measure in measures:
            row = [recipe.name if measure == "accuracy" else f"{recipe.name}, {measure}"]
            for key in (f"best_{measure}", f"last10_{measure}"):
                ours = spread([summary[key] for summary in summaries if key in summary])
                absent = "not scored" if summaries else "unfinished" if runs else "not run"
                row += [ours or absent, str(recipe.published.get(key, ""))]
            table.append([*row, seeds, marks])
    return table


def spread(values: list[float]) -> str:
    if len(values) > 1:
        return f"{fmean(values):.2f} ± {stdev(values):.2f}"
    return f"{values[0]:.2f}" if values else ""


def print_table(recipes: list[Recipe], root: Path) -> None:
    header = ["Recipe", "Best", "Published", "Last", "Published", "Seeds", "Unlike the paper"]
    table = [header, *(row for recipe in recipes for row in rows(recipe, root))]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    for row in table:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print("\nTest accuracy in %, as mean ± deviation. Last is the mean of the last ten epochs.")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("recipes", nargs="*", metavar="RECIPE")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N")
    parser.add_argument("--epochs", type=int, metavar="N", help="shortens each run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--data", help="in place of the recipe's, such as webvision:FOLDER")
    parser.add_argument("--test", help="in place of the data's own test split")
    parser.add_argument("--device")
    parser.add_argument("--out", type=Path, default="runs/reproduce")
    options = parser.parse_args(arguments)
    try:
        recipes = choose(options.recipes)
        succeeded = train_all(recipes, options)
        print_table(recipes or list_recipes(), options.out)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from the last finished epoch.", file=sys.stderr)
        return 130
    if not recipes:
        print("Nothing was trained. Choose rows: make reproduce RECIPES='anne-cifar10-sym*'")
    return int(not succeeded)


if __name__ == "__main__":
    sys.exit(main())
