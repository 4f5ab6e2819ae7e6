"""`anne.train`: reads the data, settles the settings, runs the loop and keeps the result."""

import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from anne.data.datasets import float_shape
from anne.data.progress import showing
from anne.data.samples import Inputs, kind_of
from anne.errors import InputError
from anne.models import CUSTOM, build_network, is_from_timm
from anne.training.classifier import Blueprint, Classifier
from anne.training.devices import pick_device
from anne.training.feed import Feed, Feeds, open_feeds
from anne.training.metrics import Record, Scorer
from anne.training.problem import Problem, Split, pose
from anne.training.progress import Display
from anne.training.reading import Sources
from anne.training.run import Run, RunFolder
from anne.training.settings import (
    Settings,
    check_choices,
    input_choices,
    input_shape,
    resolve,
    with_recipe,
)
from anne.training.subsets import SubsetTrainer
from anne.training.trainer import Stream, Trainer, seeded_torch


def train(
    data: Any = None,
    *,
    labels: Any = None,
    label_column: str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    true_label_column: str | None = None,
    test: Any = None,
    test_labels: Any = None,
    encoder: str | os.PathLike[str] | None = None,
    model: str | nn.Module | None = None,
    device: str | torch.device | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains a classifier on data whose labels may be wrong.

    Args:
        data: a path, the name of a known data set, a torch `Dataset`, or an array of N×d features
            or of N×H×W(×C) uint8 images. By default, the data that the recipe names.
        labels: the path of a table, or a label per sample, unless `data` holds them.
        label_column: the column of the labels; by default `label`.
        id_column: the column that names each sample; by default `path` or `id`.
        text_column: `data` is a table, and this column holds the texts to learn from.
        true_label_column: a column of right labels, used only to score the selection.
        test: data to score each epoch on, in any form that `data` takes. By default, the test
            split that comes with `data`, if any.
        test_labels: its labels, in any form that `labels` takes.
        encoder: a Hugging Face model or its folder, to train on its cached embeddings.
        model: a network's name, or your own module, which is trained in place.
        device: such as "cpu" or "cuda:1"; by default a CUDA device if there is one.
        out: the folder to keep the run in. Without it nothing is written.
        progress: whether to print notes and a progress bar.
        **settings: `method`, `variant`, `recipe`, `epochs`, `noise`, `holdout`, `limit`, `seed`,
            and every other key that `anne train --set` takes.

    Raises:
        InputError: for a mistake in the arguments or the data, or if training diverges.
    """
    module = model if isinstance(model, nn.Module) else None
    if model is not None:
        settings["model"] = model if module is None else CUSTOM
    settings = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    choices, recipe_data = with_recipe(settings)
    chosen = check_choices(choices)
    if data is None and recipe_data is None:
        raise InputError("There is nothing to train on. Give DATA, or a --recipe that names it.")
    where, display = pick_device(device), Display(progress)
    folder = None if out is None else RunFolder(Path(out).expanduser())

    sources = Sources(
        recipe_data if data is None else data,
        labels,
        label_column,
        id_column,
        text_column,
        true_label_column,
        test,
        test_labels,
        encoder,
    )
    with showing(progress):
        material = sources.read(chosen, where, display)
    problem, used_encoder = pose(material, chosen), material.encoder
    del material  # After noise or a holdout, it holds a second copy of the inputs.

    start = time.perf_counter()
    trainer, feeds, shape = _set_up(problem, choices, module, where)
    resolved = trainer.settings
    if folder:
        about = {"inputs": sources.described(), "device": str(where), "settings": asdict(resolved)}
        folder.begin(about, problem.noisy_labels)
    for note in problem.notes:
        display.say(note)
    display.say(
        f"Training {resolved.model} with {resolved.method} on {where}: {len(feeds.train):,} "
        f"samples of {'×'.join(map(str, shape))} in {len(problem.classes):,} classes."
    )
    history = _run_epochs(trainer, problem, feeds.scored, folder, display)

    scorer = Scorer(problem)
    verdicts = scorer.verdicts(*trainer.judge())
    summary = {"method": resolved.method} | scorer.summary(history, verdicts)
    summary["seconds"] = round(time.perf_counter() - start, 1)
    is_float = bool(float_shape(problem.train.samples.inputs))
    blueprint = Blueprint(
        resolved.model,
        shape,
        problem.classes,
        resolved.crop_share,
        is_float,
        used_encoder,
        text_column,
    )
    network = trainer.network
    classifier = Classifier(network, blueprint)
    run = Run(network, problem.classes, asdict(resolved), history, summary, verdicts, classifier)
    if folder:
        folder.finish(run)
    return run


def _set_up(
    problem: Problem, choices: dict[str, Any], module: nn.Module | None, device: torch.device
) -> tuple[Trainer, Feeds, tuple[int, ...]]:
    inputs, classes = problem.train.samples.inputs, len(problem.classes)
    choices = input_choices(choices, inputs)
    shape = input_shape(inputs, choices.get("image_size"))
    settings = resolve(choices, shape, len(inputs), classes, device)
    scored = {name: split.samples.inputs for name, split in problem.scored.items()}
    feeds = open_feeds(inputs, scored, shape, settings, device)
    problem.notes += feeds.notes
    if settings.warmup >= settings.epochs and settings.method != "ce":
        problem.notes.append(
            f"Every epoch is warm-up, as warmup is {settings.warmup}. Lower it with --set warmup=N."
        )
    model = settings.model if module is None else module
    scaling = _scaling(inputs, settings, feeds)
    loop = SubsetTrainer if (settings.epoch_samples or len(inputs)) < len(inputs) else Trainer
    with seeded_torch(device, settings.seed, Stream.WEIGHTS):
        network = build_network(model, shape, classes, *scaling, settings.pretrained)
        labels = torch.tensor(problem.train.labels, device=device)
        return loop(network, feeds.train, labels, settings), feeds, shape


def _scaling(inputs: Inputs, settings: Settings, feeds: Feeds) -> tuple[Tensor, Tensor]:
    """The mean and deviation with which the network standardises its input."""
    is_features = kind_of(inputs) == "features"
    if float_shape(inputs) or (is_features and settings.model == CUSTOM):
        return torch.zeros_like(feeds.mean), torch.ones_like(
            feeds.mean
        )  # The caller's own will do.
    if settings.pretrained and is_from_timm(settings.model) and not is_features:
        from anne.models.timm_models import pretrained_scaling

        mean, deviation = pretrained_scaling(settings.model)
        if mean.shape == feeds.mean.shape:
            return mean, deviation
    return feeds.mean, feeds.deviation


def _run_epochs(
    trainer: Trainer,
    problem: Problem,
    scored: dict[str, Feed],
    folder: RunFolder | None,
    display: Display,
) -> list[Record]:
    settings, scorer = trainer.settings, Scorer(problem)
    history: list[Record] = []
    with display.training(settings.method, settings.epochs, trainer.steps):
        for number in range(settings.epochs):
            epoch = trainer.run_epoch(number, display.step)
            if isinstance(trainer, SubsetTrainer):
                rows = trainer.rows_of(number)
                part = Split(problem.train.samples.take(rows), problem.train.labels[rows])
                scorer = Scorer(replace(problem, train=part))
            probs = {name: trainer.infer(feed)[1] for name, feed in scored.items()}
            history.append(scorer.epoch_record(number + 1, epoch, probs))
            if folder:
                folder.log(history[-1])
            display.epoch(history[-1])
    return history
