"""The form that every flag takes."""

from typing import Any

from typer import Option


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)
