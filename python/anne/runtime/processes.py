"""The processes that share a piece of work. Every method is a call that all of them must make."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from anne.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """A torch process group, or one process alone."""

    group: Any = None
    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, group: Any) -> "ProcessGroup":
        if group is None:
            return ALONE
        if not isinstance(group, distributed.ProcessGroup):
            raise TypeError(f"group must be a torch process group, not {type(group).__name__}.")
        return cls(group, group.rank(), group.size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, count: int, rank: int | None = None) -> slice:
        """One process's rows out of `count`. Shares differ by one row at most."""
        rank = self.rank if rank is None else rank
        return slice(count * rank // self.size, count * (rank + 1) // self.size)

    def gather(self, share: Tensor, count: int) -> Tensor:
        """All `count` rows, from each process's share of them.

        A gradient reaches the own share only, and `size` times over: every process then has the
        same loss, and DistributedDataParallel averages what it should add up.
        """
        if self.size == 1:
            return share
        padded = share.new_zeros(-(-count // self.size), *share.shape[1:])
        padded[: len(share)] = share.detach()
        parts = [torch.empty_like(padded) for _ in range(self.size)]
        distributed.all_gather(parts, padded, self.group)
        parts = [part[: len(range(count)[self.share(count, i)])] for i, part in enumerate(parts)]
        if share.requires_grad:
            parts[self.rank] = share.view_as(share)
            parts[self.rank].register_hook(lambda grad: grad * self.size)  # type: ignore[no-untyped-call]
        return torch.cat(parts)

    def agree(self, tensor: Tensor) -> Tensor:
        """Overwrites the tensor with the lead's."""
        if self.size > 1:
            distributed.broadcast(tensor, group=self.group, group_src=0)
        return tensor

    def mean(self, tensor: Tensor) -> Tensor:
        return self.gather(tensor[None], self.size).mean(dim=0)

    def replicate(self, module: nn.Module) -> nn.Module:
        """Averages gradients, and leaves buffers alone. Every step must use the same parameters."""
        if self.size == 1:
            return module
        renamed = "forward_sync_buffers" in signature(DistributedDataParallel).parameters
        local: dict[str, Any] = {"forward_sync_buffers" if renamed else "broadcast_buffers": False}
        return DistributedDataParallel(module, process_group=self.group, static_graph=True, **local)

    def everyones(self, value: T) -> list[T]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, self.group)
        return values

    def to_lead(self, value: T) -> list[T]:
        """Everyone's value for the lead, and an empty list for the others."""
        values = [value] * self.size * self.leads
        if self.size > 1:
            distributed.gather_object(value, values or None, group=self.group, group_dst=0)
        return values

    def by_lead(self, action: Callable[[], T]) -> T:
        """Only the lead acts. All get its result, or the user's mistake that it met."""
        if self.size == 1:
            return action()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [action()]
            except InputError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome, group=self.group, group_src=0)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        result: T = outcome[0]
        return result


ALONE = ProcessGroup()
