"""`anne.train`: reads the data, settles the settings, runs the loop and keeps the result."""

import os
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from anne.data.readers.torch_datasets import float_shape
from anne.errors import InputError
from anne.feeding.feeds import Feed
from anne.inference.classifier import Blueprint, Classifier
from anne.methods.settings import Settings, check_choices, with_recipe
from anne.models import CUSTOM
from anne.runs.board import require_tensorboard
from anne.runs.checkpoint import Checkpoint
from anne.runs.folder import Progress, RunFolder
from anne.runtime.launch import in_turns, join, was_restarted
from anne.runtime.processes import Team
from anne.runtime.progress import showing
from anne.training.assembly import set_up
from anne.training.display import Display
from anne.training.metrics import Record, Scorer
from anne.training.problem import Problem, Split, pose
from anne.training.reading import Sources
from anne.training.resume import (
    earlier_choices,
    encoder_fingerprint,
    fingerprints,
    require_same_data,
)
from anne.training.run import Run
from anne.training.subsets import SubsetTrainer
from anne.training.trainer import Trainer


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
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains a classifier on data whose labels may be wrong.

    Under torchrun, every process makes this call, and they train one network together.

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
        resume: go on with the run in `out`, if it holds one that has not finished.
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
    if check_choices(choices).tensorboard:
        require_tensorboard()
    if resume and out is None:
        raise InputError("resume needs out, the folder of the run.")
    team, where = join(device)
    resume = was_restarted(team) or resume
    folder = None if out is None else RunFolder(Path(out).expanduser(), resume)
    earlier = team.by_lead(folder.earlier) if folder else None

    given = (labels, label_column, id_column, text_column, true_label_column, test, test_labels)
    sources = Sources(recipe_data if data is None else data, *given, encoder)
    if earlier:
        choices = earlier_choices(earlier["settings"], Settings.check(settings))
        named = sources.described()["data"]
        if data is None or (named and named == earlier["inputs"]["data"]):
            sources = sources.filled_in(earlier["inputs"])
    if sources.data is None:
        raise InputError("There is nothing to train on. Give DATA, or a --recipe that names it.")
    with closing(folder) if folder else nullcontext():
        display = Display(progress and team.leads)
        return _fit(sources, choices, module, team, where, folder, earlier, display)


def _fit(
    sources: Sources,
    choices: dict[str, Any],
    module: nn.Module | None,
    team: Team,
    device: torch.device,
    folder: RunFolder | None,
    earlier: dict[str, Any] | None,
    display: Display,
) -> Run:
    chosen = check_choices(choices)
    with showing(display.visible):
        material = in_turns(team, lambda: sources.read(chosen, device, display))
    problem, encoder = pose(material, chosen), material.encoder
    del material  # After noise or a holdout, it holds a second copy of the inputs.
    start = time.perf_counter()
    trainer, feeds, shape = in_turns(team, lambda: set_up(problem, choices, module, device, team))
    settings = trainer.settings

    data: dict[str, str] = {}
    if folder or team.size > 1:  # Otherwise nothing will ever be compared with them.
        # Embeddings made again, or on another machine, differ in their last bits.
        data = fingerprints(problem, with_inputs=encoder is None) | encoder_fingerprint(encoder)
    if earlier:
        require_same_data(earlier["data"], data)
    if any(theirs != data for theirs in team.everyones(data)):
        raise InputError("The processes read different data. Give every machine the same files.")
    if module is not None:  # Each process made its own, and the first selection needs one network.
        for tensor in (*module.parameters(), *module.buffers()):
            team.agree(tensor.detach())
    progress = Progress()
    if folder:
        about = {"inputs": sources.described(), "data": data, "device": str(device)}
        description = about | {"settings": asdict(settings)}
        progress = team.by_lead(
            lambda: folder.begin(description, problem.noisy_labels, is_new=not earlier)
        )
    history = _restore(trainer, progress, display)
    start -= progress.checkpoint.seconds if progress.checkpoint else 0

    def keep() -> None:
        if folder:
            seconds = time.perf_counter() - start
            team.by_lead(lambda: folder.keep(Checkpoint(trainer.state(), history, seconds)))

    if not progress.summary:
        for note in problem.notes:
            display.say(note)
        display.say(
            f"Training {settings.model} with {settings.method} on {device}"
            + f" in {team.size} processes" * (team.size > 1)
            + f": {len(feeds.train):,} samples of {'×'.join(map(str, shape))} in "
            f"{len(problem.classes):,} classes."
        )
        _run_epochs(trainer, problem, feeds.scored, history, keep, display)

    scorer = Scorer(problem)
    verdicts = scorer.verdicts(*trainer.judge())
    summary = progress.summary or (
        {"method": settings.method}
        | scorer.summary(history, verdicts)
        | {"seconds": round(time.perf_counter() - start, 1)}
    )
    is_float = bool(float_shape(problem.train.samples.inputs))
    columns = (sources.text_column, problem.train.samples.feature_columns)
    feeding = (settings.crop_share, is_float, encoder, *columns)
    network = trainer.network
    classifier = Classifier(network, Blueprint(settings.model, shape, problem.classes, *feeding))
    run = Run(network, problem.classes, asdict(settings), history, summary, verdicts, classifier)
    if folder and not progress.summary:
        team.by_lead(lambda: folder.finish(run))
    return run


def _restore(trainer: Trainer, progress: Progress, display: Display) -> list[Record]:
    """Brings the trainer to where the run stopped, and returns the records so far."""
    if progress.checkpoint is None:
        return []
    try:
        if progress.summary:
            trainer.network.load_state_dict(progress.checkpoint.tensors)
        else:
            trainer.restore(progress.checkpoint.tensors)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot resume with another network. {cause}") from error
    history = progress.checkpoint.history
    finished = "This run has finished, so there is nothing to resume."
    display.say(finished if progress.summary else f"Resuming after epoch {len(history)}.")
    return history


def _run_epochs(
    trainer: Trainer,
    problem: Problem,
    scored: dict[str, Feed],
    history: list[Record],
    keep: Callable[[], None],
    display: Display,
) -> None:
    settings, scorer = trainer.settings, Scorer(problem)
    with display.training(settings.method, settings.epochs, trainer.steps, len(history)):
        for number in range(len(history), settings.epochs):
            epoch = trainer.run_epoch(number, display.step)
            if isinstance(trainer, SubsetTrainer):
                rows = trainer.rows_of(number)
                part = Split(problem.train.samples.take(rows), problem.train.labels[rows])
                scorer = Scorer(replace(problem, train=part))
            probs = {name: trainer.infer(feed)[1] for name, feed in scored.items()}
            history.append(scorer.epoch_record(number + 1, epoch, probs))
            keep()
            display.epoch(history[-1])
