"""Epochs that each select from, and train on, a fresh class-balanced part of a large data set."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from anne.augment.basic import Randomness
from anne.feeding.feeds import Feed
from anne.methods.settings import Settings
from anne.models import Network
from anne.objectives.base import Draw
from anne.runtime.processes import ALONE, ProcessGroup
from anne.runtime.randomness import seeded
from anne.runtime.transfers import send
from anne.selection.types import Selection
from anne.training.trainer import Epoch, Trainer


class _Part:
    """Some rows of a feed, as a feed."""

    def __init__(self, feed: Feed, rows: NDArray[np.int64]) -> None:
        self._feed, self._rows = feed, rows

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, draw: Draw, random: Randomness) -> Iterator[tuple[Tensor, ...]]:
        return self._feed.read(replace(draw, rows=[self._rows[r] for r in draw.rows]), random)


class SubsetTrainer(Trainer):
    """A trainer that sees `epoch_samples` of the samples at a time."""

    def __init__(
        self,
        network: Network,
        feed: Feed,
        labels: Tensor,
        settings: Settings,
        process_group: ProcessGroup = ALONE,
        verified: Tensor | None = None,
    ) -> None:
        self._whole_feed, self._all_labels, self._all_verified = feed, labels, verified
        self._size = settings.epoch_samples or len(feed)
        super().__init__(network, feed, labels, settings, process_group, verified)

    def rows_of(self, epoch: int) -> NDArray[np.int64]:
        """Ascending. The classes take turns, so a small one gives all that it has, but once."""
        order = seeded(self.settings.seed, f"epoch {epoch}").permutation(len(self._whole_feed))
        labels = self._all_labels.cpu().numpy()[order]
        by_class = np.argsort(labels, kind="stable")
        turn = np.empty_like(order)
        turn[by_class] = np.arange(len(order)) - np.searchsorted(labels[by_class], labels[by_class])
        return np.sort(order[np.argsort(turn, kind="stable")[: self._size]])

    def run_epoch(self, epoch: int, on_step: Callable[[], None] = lambda: None) -> Epoch:
        self.rows = self.rows_of(epoch)
        self._look_at(self.rows)
        return super().run_epoch(epoch, on_step)

    def final_selection(self) -> tuple[Selection[Tensor] | None, Tensor]:
        """Selects from all samples, in random parts that are as large as an epoch's at most."""
        order = seeded(self.settings.seed, "verdicts").permutation(len(self._whole_feed))
        selections, probs = [], []
        for rows in np.array_split(order, math.ceil(len(order) / self._size)):
            self._look_at(rows)
            selection, part_probs = super().final_selection()
            selections += [selection] if selection else []
            probs.append(part_probs)
        places = send(np.argsort(order), self._all_labels.device)
        if not selections:
            return None, torch.cat(probs)[places]
        joined = (
            torch.cat([getattr(selection, field) for selection in selections])[places]
            for field in ("clean", "labels", "relabelled", "confidence")
        )
        clean, labels, relabelled, confidence = joined
        return Selection(clean, labels, relabelled, confidence), torch.cat(probs)[places]

    def _look_at(self, rows: NDArray[np.int64]) -> None:
        self._feed = _Part(self._whole_feed, rows)
        index = send(rows, self._all_labels.device)
        self._labels = self._all_labels[index]
        self._verified = None if self._all_verified is None else self._all_verified[index]
