"""`anne train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from anne.errors import InputError


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


def train(
    data: Annotated[
        str,
        Argument(metavar="DATA", help="Images or feature vectors: .npy, .npz or Parquet."),
    ],
    out: Annotated[Path, _option("RUN", "The folder to keep the run in.")],
    labels: Annotated[str | None, _option("TABLE", "The labels, unless DATA holds them.")] = None,
    label_column: Annotated[
        str | None, _option("NAME", "The column of the labels. Default: label.")
    ] = None,
    id_column: Annotated[
        str | None, _option("NAME", "The column that names each sample. Default: path or id.")
    ] = None,
    true_label_column: Annotated[
        str | None, _option("NAME", "A column of right labels, only to score the selection.")
    ] = None,
    test: Annotated[str | None, _option("DATA", "Data to score each epoch on.")] = None,
    test_labels: Annotated[str | None, _option("TABLE", "The labels of the test data.")] = None,
    holdout: Annotated[
        float | None, _option("SHARE", "Score on this share of DATA, such as 0.1.")
    ] = None,
    method: Annotated[
        str | None, _option("NAME", "anne (the default), ssr, or ce for plain training.")
    ] = None,
    variant: Annotated[
        str | None, _option("NAME", "auto (the default), paper or released.")
    ] = None,
    model: Annotated[
        str | None,
        _option("NAME", "mlp, small-cnn or preact-resnet18. Default: by data and device."),
    ] = None,
    noise: Annotated[
        str | None, _option("KIND:RATE", "Corrupt the labels first, such as sym:0.5.")
    ] = None,
    epochs: Annotated[int | None, _option("N", "Default: by network and data.")] = None,
    limit: Annotated[int | None, _option("N", "Train on only N samples.")] = None,
    seed: Annotated[int | None, _option("N", "Default: 0.")] = None,
    assignments: Annotated[
        list[str] | None,
        _option("KEY=VALUE", "Change any setting, such as lr=0.01. May be repeated.", "--set"),
    ] = None,
    device: Annotated[
        str | None, _option("NAME", "Such as cpu or cuda:1. Default: cuda if there is one.")
    ] = None,
) -> None:
    """Train a classifier on data whose labels may be wrong."""
    flags = {
        "holdout": holdout,
        "method": method,
        "variant": variant,
        "model": model,
        "noise": noise,
        "epochs": epochs,
        "limit": limit,
        "seed": seed,
    }
    choices: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    for key, value in map(_parse_assignment, assignments or []):
        if flags.get(key) is not None:
            raise InputError(f"Both --{key} and --set {key} are given. Keep one.")
        choices[key] = value

    from anne.training import api, settings

    settings.check_choices(choices)  # so that --set cannot pass for another argument
    run = api.train(
        data,
        labels=labels,
        label_column=label_column,
        id_column=id_column,
        true_label_column=true_label_column,
        test=test,
        test_labels=test_labels,
        device=device,
        out=out,
        **choices,
    )
    for line in describe(run.summary):
        print(line)
    print(f"The run is in {out}.")


def _parse_assignment(text: str) -> tuple[str, str | None]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write KEY=VALUE, such as lr=0.01.")
    return key.lower().replace("-", "_"), None if value.lower() == "none" else value


def describe(summary: dict[str, Any]) -> list[str]:
    """A run's outcome, in sentences."""
    lines = []
    if "scored_on" in summary:
        caveat = " against noisy labels" if summary["scored_on"] == "holdout" else ""
        lines.append(
            f"{summary['scored_on'].capitalize()} accuracy{caveat}: "
            f"{summary['last_accuracy']:.2f}% (best epoch {summary['best_accuracy']:.2f}%)."
        )
    verdicts = summary["verdicts"]
    if "unjudged" not in verdicts:
        counts = (f"{verdicts.get(word, 0):,} {word}" for word in ("clean", "relabelled", "noisy"))
        lines.append(f"Verdicts on the given labels: {', '.join(counts)}.")
        if "wrong_labels" in summary:
            lines.append(describe_catch(summary))
    return lines


def describe_catch(summary: dict[str, Any]) -> str:
    return (
        f"Caught {summary['wrong_labels_caught']:,} of {summary['wrong_labels']:,} wrong labels, "
        f"and flagged {summary['right_labels_flagged']:,} right ones."
    )
