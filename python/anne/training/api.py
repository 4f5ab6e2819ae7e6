"""`anne.train`: reads the data, settles the settings, runs the loop and keeps the result."""

import os
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from anne.data.noise import parse_noise
from anne.data.sources import read_samples
from anne.errors import InputError
from anne.models import build_network
from anne.training.feed import open_feeds
from anne.training.metrics import Record, Scorer
from anne.training.problem import Problem, pose
from anne.training.progress import Display
from anne.training.run import Run, RunFolder
from anne.training.settings import check_choices, input_shape, resolve
from anne.training.trainer import Stream, Trainer, seeded_torch


def train(
    data: Any,
    *,
    labels: Any = None,
    label_column: str | None = None,
    id_column: str | None = None,
    true_label_column: str | None = None,
    test: Any = None,
    test_labels: Any = None,
    device: str | torch.device | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Trains a classifier on data whose labels may be wrong.

    Args:
        data: a path, or an array of N×d features or of N×H×W(×C) uint8 images.
        labels: the path of a table, or a label per sample, unless `data` holds them.
        label_column: the column of the labels; by default `label`.
        id_column: the column that names each sample; by default `path` or `id`.
        true_label_column: a column of right labels, used only to score the selection.
        test: data to score each epoch on, in any form that `data` takes.
        test_labels: its labels, in any form that `labels` takes.
        device: such as "cpu" or "cuda:1"; by default a CUDA device if there is one.
        out: the folder to keep the run in. Without it nothing is written.
        progress: whether to print notes and a progress bar.
        **settings: `method`, `variant`, `model`, `epochs`, `noise`, `holdout`, `limit`, `seed`,
            and every other key that `anne train --set` takes.

    Raises:
        InputError: for a mistake in the arguments or the data, or if training diverges.
    """
    chosen = check_choices(settings)
    if chosen.noise is not None:
        parse_noise(chosen.noise)
    if test is None and test_labels is not None:
        raise InputError("--test-labels needs the data that they belong to: give --test too.")
    where = pick_device(device)
    folder = None if out is None else RunFolder(Path(out).expanduser())

    columns: dict[str, Any] = {"label_column": label_column, "id_column": id_column}
    samples = read_samples(
        data,
        labels=labels,
        true_label_column=true_label_column,
        limit=chosen.limit,
        seed=chosen.seed,
        **columns,
    )
    tests = (
        None if test is None else read_samples(test, labels=test_labels, is_test=True, **columns)
    )
    sources = {"data": data, "labels": labels, "test": test, "test_labels": test_labels}
    paths = {key: str(path) for key, path in sources.items() if isinstance(path, str | os.PathLike)}
    inputs = paths | columns | {"true_label_column": true_label_column}
    return _fit(pose(samples, tests, chosen), settings, where, folder, inputs, Display(progress))


def _fit(
    problem: Problem,
    choices: dict[str, Any],
    device: torch.device,
    folder: RunFolder | None,
    inputs: dict[str, Any],
    display: Display,
) -> Run:
    start = time.perf_counter()
    count, classes = len(problem.train.labels), len(problem.classes)
    shape = input_shape(problem.train.samples.inputs, check_choices(choices).image_size)
    settings = resolve(choices, shape, count, classes, device)
    scored = {name: split.samples.inputs for name, split in problem.scored.items()}
    feeds = open_feeds(problem.train.samples.inputs, scored, shape, settings, device)
    with seeded_torch(device, settings.seed, Stream.WEIGHTS):
        network = build_network(settings.model, shape, classes, feeds.mean, feeds.deviation)
        labels = torch.tensor(problem.train.labels, device=device)
        trainer = Trainer(network, feeds.train, labels, settings)

    if folder:
        folder.begin({"inputs": inputs, "device": str(device), "settings": asdict(settings)})
    for note in problem.notes:
        display.say(note)
    display.say(
        f"Training {settings.model} with {settings.method} on {device}: {count:,} samples of "
        f"{'×'.join(map(str, shape))} in {classes:,} classes."
    )
    scorer = Scorer(problem)
    history: list[Record] = []
    with display.training(settings.method, settings.epochs, trainer.steps):
        for number in range(settings.epochs):
            epoch = trainer.run_epoch(number, display.step)
            probs = {name: trainer.infer(feed)[1] for name, feed in feeds.scored.items()}
            history.append(scorer.epoch_record(number + 1, epoch, probs))
            if folder:
                folder.log(history[-1])
            display.epoch(history[-1])

    verdicts = scorer.verdicts(*trainer.judge())
    summary = {"method": settings.method} | scorer.summary(history, verdicts)
    summary["seconds"] = round(time.perf_counter() - start, 1)
    run = Run(network, problem.classes, asdict(settings), history, summary, verdicts)
    if folder:
        folder.finish(run, shape)
    return run


def pick_device(name: str | torch.device | None) -> torch.device:
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if name is None:
        name = "cuda" if "cuda" in present else "cpu"
    if str(name).lower() not in present:
        raise InputError(f"There is no device {str(name)!r} here, only {', '.join(present)}.")
    return torch.device(str(name).lower())
