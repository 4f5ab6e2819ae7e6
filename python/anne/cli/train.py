"""`anne train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from anne.cli.options import (
    DATA_HELP,
    Device,
    IdColumn,
    IgnoreColumn,
    LabelColumn,
    Labels,
    TextColumn,
    Verified,
    Votes,
    option,
)
from anne.cli.stopping import is_lead, resumable
from anne.errors import InputError
from anne.methods.recipes import find_recipe


def train(
    out: Annotated[Path, option("RUN", "The folder to keep the run in.")],
    data: Annotated[
        str | None,
        Argument(
            metavar="[DATA]",
            help=f"{DATA_HELP} Default: the recipe's.",
            show_default=False,
        ),
    ] = None,
    labels: Labels = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    text_column: TextColumn = None,
    ignore_column: IgnoreColumn = None,
    verified: Verified = None,
    votes: Votes = None,
    encoder: Annotated[
        str | None,
        option("NAME", "Train on this model's embeddings, or none. Default for photos: DINOv2."),
    ] = None,
    true_label_column: Annotated[
        str | None, option("NAME", "A column of right labels, only to score the selection.")
    ] = None,
    test: Annotated[
        str | None, option("DATA", "Data to score on, or none. Default: DATA's test split.")
    ] = None,
    test_labels: Annotated[str | None, option("TABLE", "The labels of the test data.")] = None,
    holdout: Annotated[
        float | None, option("SHARE", "Score on this share of DATA, such as 0.1.")
    ] = None,
    method: Annotated[
        str | None,
        option(
            "NAME",
            "Default: anne. Others include rankmatch, ssr, aknn, fine, small-loss, and ce for "
            "plain training.",
        ),
    ] = None,
    variant: Annotated[str | None, option("NAME", "auto (the default), paper or released.")] = None,
    recipe: Annotated[
        str | None, option("NAME", "Settings to start from: one of `anne recipes`, or a TOML file.")
    ] = None,
    model: Annotated[
        str | None,
        option("NAME", "mlp, small-cnn, preact-resnet18, vgg19-bn or any of timm's."),
    ] = None,
    noise: Annotated[
        str | None, option("KIND:RATE", "Corrupt labels: sym:R, asym:R, idn:R or open:R,R.")
    ] = None,
    epochs: Annotated[int | None, option("N", "Default: by network and data.")] = None,
    limit: Annotated[int | None, option("N", "Train on only N samples.")] = None,
    seed: Annotated[int | None, option("N", "Default: 0.")] = None,
    assignments: Annotated[
        list[str] | None,
        option("KEY=VALUE", "Change any setting, such as lr=0.01. May be repeated.", "--set"),
    ] = None,
    device: Device = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run in --out, if there is one.")
    ] = False,
) -> None:
    """Train a classifier on data whose labels may be wrong."""
    flags = {
        "holdout": holdout,
        "method": method,
        "variant": variant,
        "recipe": recipe,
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

    with resumable():
        from anne.methods import settings
        from anne.training import api

        settings.Settings.check(choices)  # so that --set cannot pass for another argument
        run = api.train(
            data,
            labels=labels,
            label_column=label_column,
            id_column=id_column,
            text_column=text_column,
            ignore_column=ignore_column or None,
            verified=verified,
            votes=votes,
            encoder=encoder,
            true_label_column=true_label_column,
            test=test,
            test_labels=test_labels,
            device=device,
            out=out,
            resume=resume,
            **choices,
        )
    if not is_lead():
        return
    for line in describe(run.summary):
        print(line)
    if recipe and (published := _describe_published(recipe)):
        print(published)
    print(f"The run is in {out}.")


def _parse_assignment(text: str) -> tuple[str, str | None]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write KEY=VALUE, such as lr=0.01.")
    return key.lower().replace("-", "_"), None if value.lower() == "none" else value


def _describe_published(name: str) -> str | None:
    recipe = find_recipe(name)
    if "best_accuracy" not in recipe.published:
        return None
    return (
        f"Published for the unchanged recipe: {recipe.published['best_accuracy']}% in the best "
        f"epoch ({recipe.source})."
    )


def describe(summary: dict[str, Any]) -> list[str]:
    """A run's outcome, in sentences."""
    lines = []
    if "scored_on" in summary:
        caveat = " against noisy labels" if summary["scored_on"] == "holdout" else ""
        is_an_epoch = "learner" not in summary and "class_bias" not in summary
        best = f" (best epoch {summary['best_accuracy']:.2f}%)" * is_an_epoch
        lines.append(
            f"{summary['scored_on'].capitalize()} accuracy{caveat}: "
            f"{summary['last_accuracy']:.2f}%{best}."
        )
    if "per_class" in summary:
        lines += _describe_classes(summary)
    if "last_ilsvrc12_top5" in summary:
        lines.append(
            f"Top-5 accuracy: {summary['last_top5']:.2f}%. ILSVRC12: "
            f"{summary['last_ilsvrc12_accuracy']:.2f}%, top-5 {summary['last_ilsvrc12_top5']:.2f}%."
        )
    verdicts = summary["verdicts"]
    if "unjudged" not in verdicts:
        counts = (f"{verdicts.get(word, 0):,} {word}" for word in ("clean", "relabelled", "noisy"))
        lines.append(f"Verdicts on the given labels: {', '.join(counts)}.")
        if "wrong_labels" in summary:
            lines.append(describe_catch(summary))
    return lines


def _describe_classes(summary: dict[str, Any]) -> list[str]:
    low, high = summary["accuracy_interval"]
    scored = [entry for entry in summary["per_class"] if entry["samples"]]
    worst = min(scored, key=lambda entry: entry["recall"])
    return [
        f"At 95%, it lies between {low:.1f}% and {high:.1f}%. Balanced accuracy: "
        f"{summary['balanced_accuracy']:.1f}%. The class found least is {worst['label']!r}: "
        f"{worst['recall']:.1f}% of {worst['samples']:,}. curves.png shows the others."
    ]


def describe_catch(summary: dict[str, Any]) -> str:
    return (
        f"Caught {summary['wrong_labels_caught']:,} of {summary['wrong_labels']:,} wrong labels, "
        f"and flagged {summary['right_labels_flagged']:,} right ones."
    )
