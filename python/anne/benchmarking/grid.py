"""From the arguments to the cells: recipes × methods × noises."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from anne.benchmarking.cells import NEUTRAL, Cell, is_finished
from anne.benchmarking.digests import digest_sources
from anne.data.labels.noise import parse_noise
from anne.data.loading import Sources
from anne.errors import InputError
from anne.methods.recipes import Recipe, find_recipe, list_recipes
from anne.methods.settings import Settings, check_choices, with_recipe


@dataclass(frozen=True)
class Job:
    """A cell, with the arguments of `anne.train` that make its runs."""

    cell: Cell
    sources: Sources
    choices: dict[str, Any]

    def lacks_runs(self, out: Path, seeds: Sequence[int]) -> bool:
        return not all(is_finished(self.cell.run_folder(out, seed)) for seed in seeds)


def make_grid(
    sources: Sources,
    recipes: Sequence[str | os.PathLike[str]],
    methods: Sequence[str],
    noises: Sequence[str | None],
    settings: Mapping[str, Any],
    device: str,
    out: Path,
) -> list[Job]:
    @cache
    def data_of(recipe_data: str | None) -> tuple[Sources, dict[str, Any]]:
        named = sources if sources.data is not None else replace(sources, data=recipe_data)
        if named.data is None:
            raise InputError(
                "There is nothing to train on. Give DATA, or a --recipe that names it."
            )
        return named, digest_sources(named, out)

    jobs: dict[str, Job] = {}
    now = time.time_ns()
    found: Sequence[Recipe | None] = _find_recipes([os.fspath(name) for name in recipes])
    for recipe, method, noise in product(
        found or [None],
        [{"method": method} for method in methods] or [{}],
        [{"noise": _spelling(noise)} for noise in noises] or [{}],
    ):
        own = Settings.check({**settings, **method, **noise})
        if recipe:
            own["recipe"] = recipe.name
        choices, recipe_data = with_recipe(own)
        if "learner" not in choices:  # No method gets an ensemble that the others lack.
            own["learner"] = choices["learner"] = "network"
        checked = check_choices(choices)
        choices |= {"method": checked.method, "noise": _spelling(checked.noise)}
        named, digests = data_of(recipe_data if sources.data is None else None)
        cell = Cell(
            recipe=Path(recipe.name).name if recipe else None,
            settings=_as_json({k: v for k, v in choices.items() if k not in NEUTRAL}),
            digests=digests,
            device=device,
            inputs=named.described(),
            recipe_settings=_as_json(_settings_of(recipe)) if recipe else {},
            recipe_data=recipe_data,
            published=recipe.published if recipe else {},
            order=[now, len(jobs)],
        )
        jobs.setdefault(cell.name, Job(cell, named, own))
    return list(jobs.values())


def without_noisy_columns(job: Job, cells: Sequence[Cell]) -> Job:
    """A column that is one cell's labels must not be an input of another on the same table."""
    if job.sources.labels is not None:  # Then those columns are in the table of labels.
        return job
    noises = {cell.noise for cell in cells if cell.digests == job.cell.digests}
    columns = (parse_noise(noise).column for noise in sorted(noises - {"none", job.cell.noise}))
    ignored = [*job.sources.columns.ignored, *filter(None, columns)]
    return replace(job, sources=replace(job.sources, ignore_column=ignored))


def _find_recipes(names: Sequence[str]) -> list[Recipe]:
    recipes = []
    for name in names:
        if (file := Path(name).expanduser()).is_file():
            recipes.append(find_recipe(file.resolve()))  # so that it resumes from any folder
        elif not set(name) & set("*?["):
            recipes.append(find_recipe(name))
        elif matches := [r for r in list_recipes() if fnmatchcase(r.name, name.lower())]:
            recipes += matches
        else:
            raise InputError(f"--recipe {name}: no recipe matches. `anne recipes` lists them.")
    return recipes


def _settings_of(recipe: Recipe) -> dict[str, Any]:
    return Settings.check(recipe.settings) | {"noise": _spelling(recipe.settings.get("noise"))}


def _spelling(noise: Any) -> str | None:
    """One for each noise, so that sym:.50 finds the runs of sym:0.5."""
    return None if str(noise).lower() == "none" else str(parse_noise(str(noise)))


def _as_json(settings: dict[str, Any]) -> dict[str, Any]:
    """As they are read back, with lists for tuples."""
    return dict(json.loads(json.dumps(settings)))
