"""Recipes: named sets of settings, in TOML. docs/recipes.md describes the format."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from anne.errors import InputError

# The keys of a recipe that are not settings, and what they hold.
_ABOUT: dict[str, tuple[Any, str]] = {
    "extends": (str | list, "a recipe's name or file, or a list of them"),
    "data": (str, "a path or the name of a data set"),
    "ours": (list, "a list of settings"),
    "source": (str, "text"),
    "published": (dict, "a table of figures"),
}


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    data: str | None = None
    ours: frozenset[str] = frozenset()  # the settings whose values no source gives
    source: str = ""
    published: dict[str, float] = field(default_factory=dict)  # under summary.json's keys


def list_recipes() -> list[Recipe]:
    """The whole experiments, without the parts that they share."""
    return [find_recipe(name) for name, table in _built_in().items() if "published" in table]


def find_recipe(name: str | os.PathLike[str]) -> Recipe:
    """A built-in recipe by its name, or the user's own by its path."""
    return _find(os.fspath(name), Path(), ())


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {name: table for file in files for name, table in _read(file).items()}


def _find(name: str, folder: Path, children: tuple[Path, ...]) -> Recipe:
    if name.lower() in _built_in():
        return _build(name.lower(), _built_in()[name.lower()], folder, children)
    path = folder / Path(name).expanduser()
    if not (path.suffix.lower() == ".toml" or path.is_file()):
        close = get_close_matches(name.lower(), _built_in(), n=3)
        hint = f"Did you mean {' or '.join(close)}? " if close else ""
        raise InputError(f"There is no recipe {name!r}. {hint}`anne recipes` lists them.")
    if path.resolve() in children:
        raise InputError(f"The recipe {path} extends itself.")
    return _build(str(path), _read(path), path.parent, (*children, path.resolve()))


def _build(name: str, table: Mapping[str, Any], folder: Path, children: tuple[Path, ...]) -> Recipe:
    for key, (kind, wanted) in _ABOUT.items():
        if key in table and not isinstance(table[key], kind):
            raise InputError(f"The recipe {name}: {key} must be {wanted}.")
    # TOML has no null.
    own = {key: None if v == "none" else v for key, v in table.items() if key not in _ABOUT}
    layers = [
        _find(str(parent), folder, children) for parent in _as_list(table.get("extends", []))
    ] + [Recipe(name, own, table.get("data"), frozenset(map(str, table.get("ours", []))))]
    settings: dict[str, Any] = {}
    data, ours = None, frozenset[str]()
    for layer in layers:
        settings |= layer.settings
        data, ours = layer.data or data, ours.difference(layer.settings) | layer.ours
    # A figure is not inherited: it belongs to exactly the settings that it was published for.
    return Recipe(name, settings, data, ours, table.get("source", ""), table.get("published", {}))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"The recipe {path} is not TOML in UTF-8: {error}.") from error
