"""Selection from epoch to epoch: the warm-up, and the running mean of the probabilities."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from torch import Tensor

from anne.methods.registry import METHODS, Method
from anne.options import Fraction, NonNegativeInt
from anne.selection.options import SelectionOptions, Variant
from anne.selection.types import Selection, SelectorInput


@dataclass(frozen=True)
class ScheduleOptions(SelectionOptions):
    warmup: NonNegativeInt = 0
    warmup_method: Literal["ce", "ssr"] = "ce"
    warmup_relabels: bool = True
    probs_memory: Fraction = 0.0


def schedule_preset(variant: Variant, epochs: int) -> dict[str, Any]:
    if variant != "auto":
        return {"warmup": epochs // 10, "warmup_method": "ce" if variant == "paper" else "ssr"}
    # A relabelled mistake is trained on and so confirms itself: relabel late, and steadily.
    return {
        "warmup": min(epochs // 4, 30),
        "warmup_method": "ssr",
        "warmup_relabels": False,
        "probs_memory": 0.7,
    }


@dataclass
class SelectionSchedule:
    """One network's selections over a run. Epochs count from 0."""

    method: Method
    options: ScheduleOptions
    memory: dict[str, Tensor] = field(default_factory=dict)  # by view

    def is_warmup(self, epoch: int) -> bool:
        return self.method.selector is not None and epoch < self.options.warmup

    def method_at(self, epoch: int) -> Method:
        return METHODS[self.options.warmup_method] if self.is_warmup(epoch) else self.method

    def select(self, samples: SelectorInput, epoch: int) -> Selection[Tensor] | None:
        """None in an epoch that trains on every given label."""
        method, options = self.method_at(epoch), self.options
        if method.selector is None:
            return None
        if self.is_warmup(epoch):  # A network this young finds every label plausible.
            gamma_r = options.gamma_r if options.warmup_relabels else 1.0
            options = replace(options, kappa=None, gamma_r=gamma_r)

        def averaged(view: str, probs: Tensor) -> Tensor:
            # The past counts for less at first, and the untrained network's guesses not at all.
            past = min(options.probs_memory, (epoch - 1) / (epoch + 1))
            if past > 0 and view in self.memory:
                probs = samples.process_group.agree(
                    probs.lerp(self.memory[view].to(probs.device), past)
                )
            if options.probs_memory:
                self.memory[view] = probs.clone()  # A caller may fill the same tensor again.
            return probs

        plain = probs = averaged("weak", samples.probs)
        if samples.plain_probs is not samples.probs:
            plain = averaged("plain", samples.plain_probs)
        seed = samples.seed + epoch
        return method.select(replace(samples, probs=probs, plain_probs=plain, seed=seed), options)
