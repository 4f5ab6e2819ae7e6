"""`anne export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from anne.cli.options import option
from anne.errors import InputError


def export(
    audit: Annotated[Path, Argument(metavar="AUDIT", help="A folder that anne audit wrote.")],
    to: Annotated[str, option("TOOL", "The labelling tool: label-studio.")],
    out: Annotated[Path, option("FOLDER", "Where to write the tasks and the labelling config.")],
    count: Annotated[int, option("N", "How many samples to ask about. Default: 200.")] = 200,
) -> None:
    """Write the samples that a person should check next as tasks for a labelling tool."""
    if to.lower().replace("_", "-") != "label-studio":
        raise InputError(f"--to must be label-studio, not {to!r}.")

    from anne.auditing.label_studio import CONFIG_FILE, TASKS_FILE, export_tasks

    written = export_tasks(audit.expanduser(), out := out.expanduser(), count)
    print(
        f"Wrote {written:,} tasks. In a new project, paste {out / CONFIG_FILE} as the labelling "
        f"interface, and import {out / TASKS_FILE}.\n"
        "Its JSON or CSV export then serves as --verified, and as the decisions of anne apply."
    )
