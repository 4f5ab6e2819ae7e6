"""A method is a selector paired with an objective."""

from typing import Any, NamedTuple

from anne.objectives.base import Objective
from anne.objectives.cross_entropy import CrossEntropy
from anne.objectives.rankmatch import RankMatch
from anne.objectives.ssr import MixUpWithConsistency
from anne.selection.anne import select_aknn, select_anne, select_fine
from anne.selection.rankmatch import select_rankmatch
from anne.selection.small_loss import select_small_loss
from anne.selection.ssr import select_ssr
from anne.selection.types import Selector


class Method(NamedTuple):
    selector: Selector | None  # None trusts every label
    objective: type[Objective]


METHODS = {
    "anne": Method(select_anne, MixUpWithConsistency),
    "rankmatch": Method(select_rankmatch, RankMatch),
    "ssr": Method(select_ssr, MixUpWithConsistency),
    "aknn": Method(select_aknn, MixUpWithConsistency),
    "fine": Method(select_fine, MixUpWithConsistency),
    "small-loss": Method(select_small_loss, MixUpWithConsistency),
    "ce": Method(None, CrossEntropy),
}


def method_preset(method: str, variant: str) -> dict[str, Any]:
    """The settings in which a method departs from ANNE's preset of the same variant."""
    if method == "rankmatch" and variant != "auto":
        return {"warmup_method": "ce", "balance_classes": False}
    return {}
