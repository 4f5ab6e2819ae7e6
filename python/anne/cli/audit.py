"""`anne audit`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from anne.cli.options import IdColumn, LabelColumn, Labels, TextColumn, option
from anne.errors import InputError


def audit(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A folder of images, Parquet, .npy or .npz, or a table with --text-column.",
        ),
    ],
    out: Annotated[Path, option("DIR", "The folder for the findings and the report.")],
    labels: Labels = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    encoder: Annotated[
        str | None,
        option("NAME", "A Hugging Face model or its folder. Default: DINOv2, or MiniLM for text."),
    ] = None,
    test: Annotated[str | None, option("DATA", "A test set, to look for shared samples.")] = None,
    test_labels: Annotated[str | None, option("TABLE", "The labels of the test set.")] = None,
    limit: Annotated[int | None, option("N", "Audit only N samples.")] = None,
    show: Annotated[int, option("N", "The most suspects in the report. Default: 2000.")] = 2000,
    device: Annotated[
        str | None, option("NAME", "Where the encoder runs. Default: cuda if there is one.")
    ] = None,
) -> None:
    """Find wrong labels, duplicates and outliers, and write a page to review them on."""
    from anne.auditing.pipeline import Sources, run_audit
    from anne.runtime.progress import showing

    if show < 1:
        raise InputError(f"--show must be at least 1, not {show}.")
    if device is not None:
        from anne.runtime.devices import pick_device

        device = str(pick_device(device))
    out = out.expanduser()
    sources = Sources(
        data, labels, label_column, id_column, text_column, test, test_labels, encoder, limit
    )
    with showing():
        summary = run_audit(sources, out, device, show, partial(print, flush=True))
    for line in _describe(summary):
        print(line)
    print(f"Review them in {out / 'report.html'}, export your decisions, and then run:")
    print(f"  {sources.apply_command()}")


def _describe(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"Suspects: {summary['suspects']:,} of {summary['samples'] - summary['unlabelled']:,} "
        f"labels. An estimated {summary['estimated_error_rate']:.1%} are wrong."
    ]
    if unlabelled := summary["unlabelled"]:
        lines.append(f"Samples with no label, which get only a suggestion: {unlabelled:,}.")
    if pairs := summary["confusions"][:3]:
        shown = (f"{p['given_label']} -> {p['suggested_label']} ({p['suspects']:,})" for p in pairs)
        lines.append(f"Most confused: {', '.join(shown)}.")
    copies = summary["duplicates"]
    details = f"{copies['with_different_labels']:,} with different labels"
    if summary["test_samples"] is not None:
        details += f", {copies['shared_with_test']:,} shared with the test set"
    details = f" ({details})" if copies["groups"] else ""
    lines.append(
        f"Groups of duplicates: {copies['groups']:,}{details}. Outliers: {summary['outliers']:,}."
    )
    return lines
