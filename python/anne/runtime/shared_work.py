"""Under torchrun, the first process does a command's work and hands parts of it to the others.

So the data is checked once, one process keeps the cache and the output, and one speaks.
"""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from anne.errors import InputError

if TYPE_CHECKING:
    from anne.runtime.processes import ProcessGroup

T = TypeVar("T")


class _Place(NamedTuple):
    process_group: "ProcessGroup"
    device: str


_place: ContextVar[_Place | None] = ContextVar("place", default=None)


def lead_or_serve(device: str | None, work: Callable[[str | None], None]) -> None:
    """The first process calls `work` with its device. The others serve it until that returns."""
    if int(os.getenv("WORLD_SIZE", "1")) == 1:
        return work(device)
    from anne.runtime.launch import join  # It imports torch, which an audit of vectors does not.

    process_group, own = join(device)
    token = _place.set(_Place(process_group, str(own)))
    try:
        if not process_group.leads:
            calls: list[Any]
            while calls := process_group.by_lead(list):
                process_group.to_lead(
                    _outcome(calls[process_group.rank - 1])
                    if process_group.rank <= len(calls)
                    else None
                )
            return None
        try:
            work(str(own))
        except InputError:
            process_group.by_lead(list)
            raise
        process_group.by_lead(list)
    finally:
        _place.reset(token)


def process_count() -> int:
    return 1 if (place := _place.get()) is None else place.process_group.size


def own_device() -> str | None:
    return None if (place := _place.get()) is None else place.device


def share_out(calls: Sequence[Callable[[], T]]) -> list[T]:
    """The results of up to `process_count` calls, one to a process. All but one are pickled."""
    if len(calls) == 1 or (place := _place.get()) is None:
        return [call() for call in calls]
    place.process_group.by_lead(lambda: list(calls[1:]))
    outcomes = place.process_group.to_lead(_outcome(calls[0]))[: len(calls)]
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
    return outcomes


def _outcome(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except InputError as error:
        return error
