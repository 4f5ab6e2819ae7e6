"""`anne recipes`."""

import json
from typing import Annotated

from typer import Argument

from anne.methods.recipes import Recipe, find_recipe, list_recipes


def recipes(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="Print this recipe in full, as TOML.", show_default=False),
    ] = None,
) -> None:
    """List the recipes of the papers' results, or print one."""
    if name is not None:
        print(_as_toml(find_recipe(name)))
        return
    rows = [("Recipe", "Best %", "Last %", "Source")]
    for recipe in list_recipes():
        best, last = (recipe.published.get(f"{key}_accuracy", "") for key in ("best", "last10"))
        rows.append((recipe.name, str(best), str(last), recipe.source))
    width = max(len(row[0]) for row in rows)
    for title, best, last, source in rows:
        print(f"{title:{width}}  {best:6}  {last:6}  {source}")
    print("The figures are the published ones. Run a recipe: anne train --recipe NAME --out RUN")


def _as_toml(recipe: Recipe) -> str:
    lines = [f"# {recipe.source}"] if recipe.source else []
    lines += [f"# Published {key}: {figure}" for key, figure in recipe.published.items()]
    for key, value in (({"data": recipe.data} if recipe.data else {}) | recipe.settings).items():
        text = json.dumps("none" if value is None else value, ensure_ascii=False, default=str)
        lines.append(f"{key} = {text}" + "  # ours" * (key in recipe.ours))
    return "\n".join(lines)
