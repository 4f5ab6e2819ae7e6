"""A feed of images that are read as the steps need them, by worker processes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from anne.augment.basic import Randomness
from anne.augment.crops import Cropper
from anne.augment.views import Views
from anne.data.content import image_at
from anne.data.dataset import Inputs
from anne.data.readers.torch_datasets import DatasetImages, float_shape, seeded_transforms
from anne.errors import InputError
from anne.objectives.base import Draw

SHARED_MEMORY = Path("/dev/shm")
_MOST_WORKERS = 8
_LEAST_SAMPLES_FOR_WORKERS = 1000  # below this, starting them costs more than they save
_BATCHES_IN_FLIGHT = 3  # for each worker: two read ahead, and one being handed over


class Job(NamedTuple):
    """One step's images. The seeds make its crops the same in whichever process it runs."""

    rows: NDArray[np.int64]
    seeds: NDArray[np.int64]
    random_crops: tuple[bool, ...]  # a batch is made for each
    mix: float | None = None


class Reader(Dataset[Any]):
    """From a `Job` to its N×H×W×C batches."""

    def __init__(self, images: Inputs, cropper: Cropper) -> None:
        self.images, self.cropper = images, cropper
        self.as_tensors = True  # which reach the main process through shared memory

    def __getitem__(self, job: Job) -> list[Any] | InputError:
        try:
            batches = self.read(job)
        except InputError as error:
            return error  # Raised in a worker, it would get a traceback pasted into its message.
        return [torch.from_numpy(batch) if self.as_tensors else batch for batch in batches]

    def read(self, job: Job) -> list[NDArray[Any]]:
        seeds = job.seeds.tolist()
        loaded = [self._load(row, seed) for row, seed in zip(job.rows.tolist(), seeds, strict=True)]
        if job.mix is not None:
            loaded = [_mix(own, loaded[place - 1], job.mix) for place, own in enumerate(loaded)]
        if float_shape(self.images):
            return [np.stack([values.transpose(1, 2, 0) for values in loaded])]
        batches = []
        for view, is_random in enumerate(job.random_crops):
            crops = (
                self.cropper(image, np.random.default_rng((seed, view)) if is_random else None)
                for image, seed in zip(loaded, seeds, strict=True)
            )
            batches.append(np.stack([np.atleast_3d(np.asarray(crop)) for crop in crops]))
        return batches

    def _load(self, row: int, seed: int) -> Any:
        images = self.images
        with seeded_transforms(seed) if isinstance(images, DatasetImages) else nullcontext():
            if isinstance(images, DatasetImages) and images.float_shape:
                return images.read(row)
            return image_at(images, row, self.cropper.least_side)


def _mix(own: Any, other: Any, weight: float) -> Any:
    if isinstance(own, Image.Image):
        return Image.blend(other.resize(own.size), own, weight)
    return weight * own + (1 - weight) * other


class _Jobs:
    """A loader's sampler, refilled for each pass so that its workers can stay."""

    def __init__(self) -> None:
        self.waiting: Iterator[Job] = iter(())

    def __iter__(self) -> Iterator[Job]:
        return self.waiting


class StreamFeed:
    """Workers decode and crop. The rest of a view is made on the device, a batch at a time."""

    def __init__(self, reader: Reader, views: Views, device: torch.device, workers: int) -> None:
        self.reader, self.workers = reader, workers
        self._views, self._device = views, device
        self._idle: list[tuple[DataLoader[Any], _Jobs]] = []

    def __len__(self) -> int:
        return len(self.reader.images)

    def read(self, draw: Draw, random: Randomness) -> Iterator[tuple[Tensor, ...]]:
        # A step may take from several draws at once, and each needs a loader of its own.
        loader, jobs = self._idle.pop() if self._idle else self._new_loader()
        # The loader reads ahead, so it must not share a generator with the views.
        jobs.waiting = self._jobs(draw, np.random.default_rng(random.host.integers(2**63)))
        try:
            for batches in loader:
                if isinstance(batches, InputError):
                    raise batches
                sent = [torch.as_tensor(b).to(self._device, non_blocking=True) for b in batches]
                yield tuple(
                    self._views(sent[place % len(sent)].permute(0, 3, 1, 2), view, random)
                    for place, view in enumerate(draw.views)
                )
        except RuntimeError as error:
            if "shared memory" not in str(error):
                raise
            raise InputError(
                f"The workers ran out of shared memory in {SHARED_MEMORY}. Enlarge it "
                "(docker run --shm-size=8g), or use fewer of them, such as --set workers=0."
            ) from error
        self._idle.append((loader, jobs))

    def _jobs(self, draw: Draw, random: np.random.Generator) -> Iterator[Job]:
        crops = tuple(view != "plain" for view in draw.views)
        if self.reader.cropper.kind == "centre":
            crops = (False,)  # One crop serves every view.
        for step, rows in enumerate(draw.rows):
            mix = None if draw.mix is None else float(draw.mix[step])
            yield Job(rows, random.integers(2**63, size=len(rows)), crops, mix)

    def _new_loader(self) -> tuple[DataLoader[Any], _Jobs]:
        jobs = _Jobs()
        loader = DataLoader(
            self.reader,
            batch_size=None,
            sampler=jobs,
            collate_fn=_unchanged,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            pin_memory=self._device.type == "cuda",
            generator=torch.Generator(),  # Otherwise it would draw from dropout's.
        )
        return loader, jobs


def _unchanged(batches: Any) -> Any:
    return batches


def count_workers(chosen: int | None, samples: int) -> int:
    if chosen is not None:
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min((cores or 1) - 1, _MOST_WORKERS) if samples >= _LEAST_SAMPLES_FOR_WORKERS else 0


def spare_shared_memory(feeds: list[StreamFeed], batch_bytes: int) -> list[str]:
    """Sends batches through pipes where shared memory could not hold them, with a note."""
    workers = max((feed.workers for feed in feeds), default=0)
    if not (workers and SHARED_MEMORY.is_dir()):
        return []
    free, needed = shutil.disk_usage(SHARED_MEMORY).free, workers * _BATCHES_IN_FLIGHT * batch_bytes
    if free >= needed:
        return []
    for feed in feeds:
        feed.reader.as_tensors = False
    return [
        f"{SHARED_MEMORY} has {free >> 20:,} MB free, and the workers need {needed >> 20:,} MB of "
        "shared memory. Images go through pipes instead, which is slower. Enlarge it "
        "(docker run --shm-size=8g), or lower workers with --set."
    ]
