"""Embedding with the other processes of torchrun, in the very batches that one process makes."""

from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np

from anne.data.inputs.base import Inputs
from anne.encoders.base import Vectors
from anne.encoders.running import Runner, RunnerPlan
from anne.errors import InputError
from anne.runtime.shared_work import own_device, process_count, share_out

Batch = tuple[list[int], Vectors]

_runners: dict[str, Runner] = {}  # of a process that serves


def shared_batches(
    runner: Runner, inputs: Inputs, rows: list[int], precision: str
) -> Generator[Batch]:
    """As `Runner.batches`. They come in rounds, so that a kill loses one round at most."""
    if (size := process_count()) == 1:
        yield from runner.batches(inputs, rows, precision)
        return
    parts = runner.parts(inputs, rows)
    for start in range(0, len(parts), size):
        own, *others = parts[start : start + size]
        calls: list[Callable[[], list[Batch]]] = [
            partial(list, runner.batches(inputs, own, precision))
        ]
        for part in others:
            taken = inputs.take(np.array(part))
            stored = type(taken), taken.to_stored(), taken.stored_layout()
            calls.append(partial(_serve, runner.plan, *stored, part, precision))
        for batches in share_out(calls):
            yield from batches


def _serve(
    plan: RunnerPlan,
    kind: type[Inputs],
    cells: list[bytes],
    layout: Any,
    rows: list[int],
    precision: str,
) -> list[Batch]:
    inputs = kind.from_stored(cells, layout)
    if missing := len(rows) - len(inputs):
        raise InputError(
            f"Another process cannot read {missing:,} of its {kind.kind}. Every machine needs the "
            "files, at the same paths."
        )
    if repr(plan) not in _runners:
        _runners[repr(plan)] = Runner(plan, own_device())
    batches = _runners[repr(plan)].batches(inputs, list(range(len(rows))), precision)
    return [([rows[at] for at in places], vectors) for places, vectors in batches]
