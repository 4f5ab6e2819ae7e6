"""Names each result: how it differs from its recipe and its neighbours, and so its row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from anne.benchmarking.cells import Cell
from anne.benchmarking.results import Result, as_setting

_AXES = ("method", "noise")
# What a cell has where its recipe says nothing.
_IMPLIED = {"method": "anne", "learner": "network"}


@dataclass(frozen=True)
class Entry:
    result: Result
    changes: list[str]  # all, in words
    marks: list[str]  # those that its row shows
    name: str  # its method in a grid, else its recipe if it has one

    @property
    def label(self) -> str:
        return f"{self.name} ({'; '.join(self.marks)})" if self.marks else self.name


@dataclass(frozen=True)
class Layout:
    entries: list[Entry]
    is_grid: bool  # methods × noise, or else a row for each entry
    shared: list[str]  # the changes of every entry, which the caption gives


def lay_out(results: Sequence[Result]) -> Layout:
    cells = [result.cell for result in results]
    changes = [list(dict.fromkeys([*_changes(r.cell, cells), *r.conditions])) for r in results]
    has_published = any(cell.published for cell in cells)
    # Beside a published figure, every row says for itself how it is unlike the paper's.
    common = set() if has_published else set.intersection(*map(set, changes))
    common -= {mark for mark in common if _is_axis(mark)}
    shared = [mark for mark in changes[0] if mark in common]
    marks = [[mark for mark in own if mark not in common] for own in changes]
    grid_marks = [[mark for mark in own if not _is_axis(mark)] for own in marks]
    places = {(c.method, c.noise, *own) for c, own in zip(cells, grid_marks, strict=True)}
    is_grid = (
        not has_published
        and len(places) == len(cells)
        and all(cell.digests == cells[0].digests for cell in cells)
        and len({cell.recipe is None for cell in cells}) == 1
    )
    entries = [
        Entry(result, own, shown, cell.method if is_grid else cell.recipe or cell.method)
        for result, cell, own, shown in zip(
            results, cells, changes, grid_marks if is_grid else marks, strict=True
        )
    ]
    return Layout(entries, is_grid, shared)


def _is_axis(mark: str) -> bool:
    return mark.partition("=")[0] in _AXES


def _changes(cell: Cell, cells: Sequence[Cell]) -> Iterator[str]:
    namesakes = [other for other in cells if other.recipe == cell.recipe]
    yield from _changed_settings(cell, namesakes)
    # A published recipe is compared with its paper, and any other with the whole table.
    peers = namesakes if cell.published else cells
    for key, digest in cell.digests.items():
        if _is_foreign(cell, key):
            yield f"other {key}: {_source(cell, key, cells)}"
        elif any(
            other.digests.get(key) != digest for other in peers if not _is_foreign(other, key)
        ):
            yield f"{key}: {_source(cell, key, cells)}"
    if any(other.device != cell.device for other in peers):
        yield f"on {cell.device}"


def _changed_settings(cell: Cell, namesakes: Sequence[Cell]) -> Iterator[str]:
    recipe = _IMPLIED | cell.recipe_settings
    for key, value in sorted(cell.settings.items()):
        if value == recipe.get(key):
            # A recipe's file may have been edited between two commands.
            edits = (other.recipe_settings.get(key) for other in namesakes)
            if key in cell.recipe_settings and any(theirs != value for theirs in edits):
                yield as_setting(key, value)
        elif key == "epochs" and key in recipe:
            yield f"{value} of {recipe[key]} epochs"
        elif cell.recipe or key not in _AXES:
            yield as_setting(key, value)


def _is_foreign(cell: Cell, key: str) -> bool:
    """Whether the recipe names its data, and this input is given besides or instead."""
    if cell.recipe_data is None or key not in cell.digests:
        return False
    known_as = str(cell.digests["data"]).partition(":")[0]
    return key != "data" or cell.recipe_data not in (cell.inputs["data"], known_as)


def _source(cell: Cell, key: str, cells: Sequence[Cell]) -> str:
    """As the user named it, with the start of its digest if other content has had that name."""
    named: Any = cell.inputs.get(key)
    digest = cell.digests[key]
    text = ", ".join(named) if isinstance(named, list) else named or "in memory"
    alike = [other for other in cells if other.inputs.get(key) == named]
    is_ambiguous = any(other.digests.get(key, digest) != digest for other in alike)
    return f"{text} #{digest[:6]}" if is_ambiguous else str(text)
