"""A method is a selector paired with an objective."""

from typing import NamedTuple

from anne.objectives.base import Objective
from anne.objectives.cross_entropy import CrossEntropy
from anne.objectives.ssr import MixUpWithConsistency
from anne.selection.anne import select_anne
from anne.selection.ssr import select_ssr
from anne.selection.types import Selector


class Method(NamedTuple):
    selector: Selector | None  # None trusts every label
    objective: type[Objective]


METHODS = {
    "anne": Method(select_anne, MixUpWithConsistency),
    "ssr": Method(select_ssr, MixUpWithConsistency),
    "ce": Method(None, CrossEntropy),
}
