"""`anne benchmark`."""

import runpy
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit
from typer.core import TyperCommand

from anne.cli.options import (
    DATA_HELP,
    Device,
    IdColumn,
    IgnoreColumn,
    LabelColumn,
    Labels,
    TextColumn,
    option,
)
from anne.cli.stopping import resumable
from anne.cli.train import _parse_assignment
from anne.errors import InputError

_LISTS = ("--method", "--noise", "--recipe", "--seed")


class TakesLists(TyperCommand):
    """Reads `--method ce anne` as `--method ce --method anne`, which is all that Click takes."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-"):
                flag = word.partition("=")[0]
            elif flag in _LISTS and spelt[-1] != flag:
                spelt.append(flag)
            spelt.append(word)
        return super().parse_args(ctx, spelt)


def benchmark(
    out: Annotated[Path, option("FOLDER", "The folder for the runs, tables and curves.")],
    data: Annotated[
        str | None,
        Argument(metavar="[DATA]", help=f"{DATA_HELP} Default: the recipe's.", show_default=False),
    ] = None,
    method: Annotated[
        list[str] | None, option("NAME...", "Such as ce anne. Default: the recipe's, or anne.")
    ] = None,
    noise: Annotated[
        list[str] | None,
        option("NOISE...", "Such as none sym:0.5 column:worst. Default: the recipe's, or none."),
    ] = None,
    recipe: Annotated[
        list[str] | None, option("NAME...", "Names, TOML files or patterns such as 'cpu-*'.")
    ] = None,
    seeds: Annotated[int, option("K", "Seeds 0 to K-1. Default: 3. 0 only writes the tables.")] = 3,
    plugin: Annotated[
        list[Path] | None, option("FILE.py", "Run this first, for its anne.register_method.")
    ] = None,
    labels: Labels = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    ignore_column: IgnoreColumn = None,
    true_label_column: Annotated[str | None, option("NAME", "A column of right labels.")] = None,
    test: Annotated[str | None, option("DATA", "Data to score on.")] = None,
    test_labels: Annotated[str | None, option("TABLE", "The labels of the test data.")] = None,
    holdout: Annotated[float | None, option("SHARE", "Score on this share of DATA.")] = None,
    encoder: Annotated[str | None, option("NAME", "Train on this model's embeddings.")] = None,
    model: Annotated[str | None, option("NAME", "The network.")] = None,
    variant: Annotated[str | None, option("NAME", "auto (the default), paper or released.")] = None,
    epochs: Annotated[int | None, option("N", "Default: by network and data.")] = None,
    limit: Annotated[int | None, option("N", "Train on only N samples.")] = None,
    assignments: Annotated[
        list[str] | None, option("KEY=VALUE", "Change any setting.", "--set")
    ] = None,
    device: Device = None,
) -> None:
    """Compare methods under label noise, over several seeds."""
    flags = {"holdout": holdout, "variant": variant, "model": model, "epochs": epochs}
    flags["limit"] = limit
    choices: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    for key, value in map(_parse_assignment, assignments or []):
        if flags.get(key) is not None:
            raise InputError(f"Both --{key} and --set {key} are given. Keep one.")
        choices[key] = value
    with resumable(flag=None):
        from anne.benchmarking import api

        for file in plugin or []:
            runpy.run_path(str(file))
        results = api.benchmark(
            data,
            methods=method or (),
            noise=noise or (),
            recipes=recipe or (),
            seeds=seeds,
            labels=labels,
            label_column=label_column,
            id_column=id_column,
            text_column=text_column,
            ignore_column=ignore_column or None,
            true_label_column=true_label_column,
            test=test,
            test_labels=test_labels,
            encoder=encoder,
            device=device,
            out=out,
            **choices,
        )
    if results["failed"].any():
        raise Exit(1)
