"""Joins the processes that torchrun started."""

import atexit
import os
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed
from torch._C._distributed_c10d import PrefixStore, Store
from torch.distributed.rendezvous import rendezvous

from anne.errors import InputError
from anne.runtime.devices import pick_device
from anne.runtime.processes import ALONE, ProcessGroup

T = TypeVar("T")

# The others wait while one process downloads a data set, or checks a million images.
_PATIENCE = timedelta(hours=3)


def was_restarted(process_group: ProcessGroup) -> bool:
    """Whether torchrun started the processes anew after one died."""
    return any(process_group.everyones(int(os.getenv("TORCHELASTIC_RESTART_COUNT", "0"))))


def join(device_name: str | torch.device | None) -> tuple[ProcessGroup, torch.device]:
    """This process's group and device."""
    device = pick_device(device_name)
    if int(os.getenv("WORLD_SIZE", "1")) == 1:
        return ALONE, device
    if device.type == "cuda" and device.index is None:
        device = pick_device(f"cuda:{_local_rank()}")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    elif device.type != "cpu":
        raise InputError(f"Several processes need --device cpu or cuda, not {device}.")
    if not distributed.is_initialized():
        store, rank, size = next(rendezvous("env://", timeout=_PATIENCE))
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo",
            store=PrefixStore(_fresh_prefix(store, rank, size), store),
            rank=rank,
            world_size=size,
            timeout=_PATIENCE,
        )
        atexit.register(_leave)
    return ProcessGroup.of(distributed.group.WORLD), device


def in_turns(process_group: ProcessGroup, action: Callable[[], T]) -> T:
    """The lead acts first, then one process on each other machine, then the rest.

    Whatever the action downloads or caches is so written once to each file system.
    """
    own_turn = 0 if process_group.leads else 1 if _local_rank() == 0 else 2
    for turn in range(3):
        mistake = None
        if turn == own_turn:
            try:
                result = action()
            except InputError as error:
                if process_group.size == 1:
                    raise
                mistake = error
        for mistake_made in filter(None, process_group.everyones(mistake)):
            raise mistake_made
    return result


def _fresh_prefix(store: Store, rank: int, size: int) -> str:
    """A name for this attempt's keys, which all processes learn from the lead.

    torchrun's store outlives a restart, and with it the addresses of the dead. Its count of
    restarts will not do, as that can differ between machines.
    """
    own = f"anne/{uuid.uuid4()}"
    if rank > 0:
        store.set(f"anne/rank/{rank}", own)
        prefix = store.get(own).decode()
        store.add(prefix, 1)
        return prefix
    while store.add(own, 0) < size - 1:
        for other in range(1, size):
            store.set(store.get(f"anne/rank/{other}").decode(), own)
        time.sleep(0.05)
    return own


def _local_rank() -> int:
    return int(os.getenv("LOCAL_RANK", "0"))


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
    # gloo's threads need the GIL to free their last tensors, and abort if Python is gone by then.
    time.sleep(0.3)
