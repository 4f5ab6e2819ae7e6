"""The one loop: select, then train, for any method."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from anne.augment.basic import Randomness, send
from anne.augment.views import View
from anne.errors import InputError
from anne.feeding.feeds import Feed
from anne.methods.registry import METHODS
from anne.methods.settings import Settings
from anne.models import Network
from anne.objectives.base import Batch, Draw, Objective
from anne.objectives.cross_entropy import CrossEntropy
from anne.runtime.processes import ALONE, Team
from anne.selection.types import Evidence, Selection, Selector
from anne.training.precision import autocast, compute_type


class Stream(IntEnum):
    """What random numbers are for. With the seed and the epoch, this keys a generator."""

    WEIGHTS = 1
    HOLDOUT = 2
    SELECTION = 3
    PLAN = 4
    VIEWS = 5
    DROPOUT = 6


@dataclass(frozen=True)
class Epoch:
    lr: float
    loss: float
    warmup: bool
    selection: Selection[Tensor] | None
    seconds: dict[str, float]


class Trainer:
    """Trains a network an epoch at a time.

    The learning rate and every generator are functions of the seed and the epoch's number. The
    processes of a team all make the same plan, and each takes its share of every batch.
    """

    def __init__(
        self, network: Network, feed: Feed, labels: Tensor, settings: Settings, team: Team = ALONE
    ) -> None:
        self.network, self.settings, self._team = network, settings, team
        self._feed, self._labels, self._device = feed, labels, labels.device
        self._method = METHODS[settings.method]
        self.objective = self._method.objective(network, settings).to(self._device)
        # Only the fused step takes a gradient scale without waiting for the GPU.
        self.optimiser = build_optimiser(self.objective, settings, self._device.type == "cuda")
        dtype = compute_type(settings, self._device)
        self._autocast = partial(autocast, self._device, dtype)
        self._scaler = torch.GradScaler(self._device.type, enabled=dtype == torch.float16)
        if settings.compile:
            network.body.compile()
        self._selection: Selection[Tensor] | None = None
        self.memory: dict[View, Tensor] = {}  # probabilities, averaged over recent epochs
        self._batch_size = min(settings.batch_size, len(feed))
        self.steps = math.ceil(len(feed) / self._batch_size)
        if self._batch_size < 2 * team.size:  # BatchNorm needs two
            raise InputError(
                f"A batch of {self._batch_size} is too small to share among {team.size} processes. "
                f"Use fewer, or --set batch_size={2 * team.size} or more."
            )

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs; and the last selection, which the next epoch makes anew."""
        state = {f"objective.{key}": value for key, value in self.objective.state_dict().items()}
        for name, parameter in self.objective.named_parameters():
            momentum = self.optimiser.state.get(parameter, {}).get("momentum_buffer")
            state |= {} if momentum is None else {f"momentum.{name}": momentum}
        state |= {f"memory.{view}": probs for view, probs in self.memory.items()}
        state |= {f"scaler.{k}": torch.tensor(v) for k, v in self._scaler.state_dict().items()}
        if selection := self._selection:
            state |= {"selection.clean": selection.clean, "selection.labels": selection.labels}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        def part(prefix: str) -> dict[Any, Tensor]:
            return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

        self.objective.load_state_dict(part("objective."))
        for name, momentum in part("momentum.").items():
            parameter = self.objective.get_parameter(name)
            # In the parameter's own layout, which the order of a sum may hang on.
            buffer = torch.empty_like(parameter).copy_(momentum)
            self.optimiser.state[parameter]["momentum_buffer"] = buffer
        self.memory = {view: probs.to(self._device) for view, probs in part("memory.").items()}
        if scaler := part("scaler."):
            self._scaler.load_state_dict({key: value.item() for key, value in scaler.items()})

    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> Epoch:
        """Runs the epoch of this number, counted from 0."""
        selector, objective, settings = self._method.selector, self.objective, self.settings
        warmup = selector is not None and epoch < settings.warmup
        if warmup:
            selector = METHODS[settings.warmup_method].selector
            objective = objective if selector else CrossEntropy(self.network, settings)
            # A network this young finds every label plausible.
            gamma_r = settings.gamma_r if settings.warmup_relabels else 1.0
            settings = replace(settings, kappa=None, gamma_r=gamma_r)

        seconds = {"features": 0.0, "selection": 0.0}
        selection = self._select(selector, settings, epoch, seconds) if selector else None
        self._selection = selection
        lr = (stepped_lr if settings.lr_steps else cosine_lr)(settings, epoch)
        dropout = seeded_torch(self._device, settings.seed, Stream.DROPOUT, epoch, *self._own_key)
        with self._timed(seconds, "training"), dropout:
            loss = self._train(objective, selection, lr, epoch, on_step)
        _require_finite(loss, epoch)
        return Epoch(lr, float(loss), warmup, selection, seconds)

    def judge(self) -> tuple[Selection[Tensor] | None, Tensor]:
        """The method's verdicts and the probabilities, on unaugmented inputs, after training."""
        features, probs = self.infer(self._feed)
        _require_finite(probs, self.settings.epochs - 1)
        evidence = Evidence(features, self._labels, probs, probs, self.settings.seed, self._team)
        selector = self._method.selector
        return selector(evidence, self.settings) if selector else None, probs

    @torch.no_grad()
    def infer(self, feed: Feed, view: View = "plain", epoch: int = 0) -> tuple[Tensor, Tensor]:
        """The features and class probabilities of every sample, left on the device."""
        self.network.eval()
        size = 4 * self.settings.batch_size  # a step holds as many
        team = self._team if len(feed) >= self._team.size else ALONE
        rows = np.arange(len(feed))[team.share(len(feed))]
        draw = Draw(np.split(rows, range(size, len(rows), size)), (view,))
        parts = []
        for (inputs,) in feed.read(draw, self._random(Stream.SELECTION, epoch, *self._own_key)):
            with self._autocast():
                parts.append(self.network.features(inputs).float())
        features = team.gather(torch.cat(parts), len(feed))
        # Unlike machines may round differently, and all must split the samples alike.
        return features, team.agree(self.network.head(features).softmax(dim=1))

    def _select(
        self, selector: Selector, settings: Settings, epoch: int, seconds: dict[str, float]
    ) -> Selection[Tensor]:
        with self._timed(seconds, "features"):
            features, probs = self.infer(self._feed, "weak", epoch)
            plain_probs = probs = self._remember("weak", probs, epoch)
            if self.settings.kappa is not None:
                plain_probs = self._remember("plain", self.infer(self._feed)[1], epoch)
        _require_finite(probs, epoch - 1)
        with self._timed(seconds, "selection"):
            seed = settings.seed + epoch
            evidence = Evidence(features, self._labels, probs, plain_probs, seed, self._team)
            selection = selector(evidence, settings)
            self._team.agree(selection.clean)
            return selection

    def _remember(self, view: View, probs: Tensor, epoch: int) -> Tensor:
        """Averages over epochs, so that one epoch's whim is not relabelled into the next."""
        # The past counts for less at first, and the untrained network's guesses not at all.
        past = min(self.settings.probs_memory, (epoch - 1) / (epoch + 1))
        if past > 0 and view in self.memory:
            probs = self._team.agree(probs.lerp(self.memory[view], past))
        if self.settings.probs_memory:
            self.memory[view] = probs
        return probs

    @torch.enable_grad()
    def _train(
        self,
        objective: Objective,
        selection: Selection[Tensor] | None,
        lr: float,
        epoch: int,
        on_step: Callable[[], None],
    ) -> Tensor:
        labels = selection.labels if selection else self._labels
        clean = selection.clean if selection else torch.ones_like(labels, dtype=torch.bool)
        random = self._random(Stream.PLAN, epoch).host
        shape = (self.steps, self._batch_size)
        draws = objective.plan(labels.cpu().numpy(), clean.cpu().numpy(), shape, random)

        own = self._team.share(self._batch_size)
        whole = partial(self._team.gather, count=self._batch_size)

        def batches(number: int, draw: Draw) -> Iterator[Batch]:
            draw = replace(draw, rows=[rows[own] for rows in draw.rows])
            views_random = self._random(Stream.VIEWS, epoch, number, *self._own_key)
            for rows, views in zip(draw.rows, self._feed.read(draw, views_random), strict=True):
                index = send(rows, self._device)
                yield Batch(views, labels[index], clean[index], whole)

        for group in self.optimiser.param_groups:
            group["lr"] = lr
        objective.train()
        model = self._team.replicate(objective)  # anew each epoch, as the parameters in use change
        total = torch.zeros((), device=self._device)
        for step in zip(*(batches(*numbered) for numbered in enumerate(draws)), strict=True):
            with self._autocast():
                loss = model(step, random)
            self.optimiser.zero_grad()
            self._scaler.scale(loss).backward()
            self._scaler.step(self.optimiser)
            self._scaler.update()
            total += loss.detach()
            on_step()
        # BatchNorm's statistics are each process's own until here. One network makes the features.
        for buffer in objective.buffers():
            self._team.agree(buffer)
        return self._team.mean(total) / self.steps

    @property
    def _own_key(self) -> tuple[int, ...]:
        """Sets a process's random streams apart from the lead's."""
        return () if self._team.leads else (self._team.rank,)

    def _random(self, stream: Stream, *key: int) -> Randomness:
        return Randomness.seeded(self._device, self.settings.seed, stream, *key)

    @contextmanager
    def _timed(self, seconds: dict[str, float], phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._device.type != "cpu":
            torch.accelerator.synchronize(self._device)
        seconds[phase] = time.perf_counter() - start


def build_optimiser(objective: Objective, settings: Settings, fused: bool) -> torch.optim.SGD:
    optimiser = torch.optim.SGD(
        objective.parameters(),
        lr=settings.lr,
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        fused=fused,
        foreach=not fused,
    )
    if fused and settings.momentum:
        # Left to make these itself, the fused step fails on heads that join after the warm-up, and
        # leaves them unset if loss scaling skips the first step.
        for parameter in objective.parameters():
            if parameter.requires_grad:
                optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimiser


def stepped_lr(settings: Settings, epoch: int) -> float:
    return settings.lr * settings.lr_step_factor ** sum(epoch >= n for n in settings.lr_steps or ())


def cosine_lr(settings: Settings, epoch: int) -> float:
    fall = (1 - math.cos(math.pi * epoch / settings.epochs)) / 2
    return settings.lr * (1 - fall * (1 - settings.final_lr_share))


@contextmanager
def seeded_torch(device: torch.device, *key: int) -> Iterator[None]:
    """Seeds torch's global generators, which layers draw from, and then restores them."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        seed = int(np.random.default_rng(key).integers(2**63))
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def _require_finite(values: Tensor, epoch: int) -> None:
    if not values.isfinite().all():
        raise InputError(
            f"Training diverged in epoch {epoch + 1}: the loss or the outputs became NaN or "
            "infinite. Try a lower learning rate, such as --set lr=0.005."
        )
