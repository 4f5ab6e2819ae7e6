"""The form that every flag takes, and the flags that several commands share."""

from typing import Annotated, Any

from typer import Option


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Labels = Annotated[str | None, option("TABLE", "The labels, unless DATA holds them.")]
LabelColumn = Annotated[str | None, option("NAME", "The column of the labels. Default: label.")]
IdColumn = Annotated[
    str | None, option("NAME", "The column that names each sample. Default: path or id.")
]
TextColumn = Annotated[
    str | None, option("NAME", "DATA is a table, and this column holds its texts.")
]
Device = Annotated[
    str | None, option("NAME", "Such as cpu or cuda:1. Default: cuda if there is one.")
]
