"""The `anne` command. A subcommand imports torch only once it runs, so help is quick."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from anne.cli.apply import apply
from anne.cli.audit import audit
from anne.cli.demo import demo
from anne.cli.doctor import doctor
from anne.cli.plot import plot
from anne.cli.predict import predict
from anne.cli.recipes import recipes
from anne.cli.train import train
from anne.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo)
app.command()(train)
app.command()(predict)
app.command()(recipes)
app.command()(plot)
app.command()(doctor)
app.command()(audit)
app.command()(apply)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("anne-learn"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train accurate classifiers on wrongly labelled data, and find the wrong labels."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="anne")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
