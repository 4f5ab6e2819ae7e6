"""SSR's selection (Feng et al., 2022): a class-balanced vote of a fixed number of neighbours."""

from torch import Tensor

from anne.selection.options import SelectionOptions
from anne.selection.relabel import relabel
from anne.selection.rescue import hear_appeals
from anne.selection.types import Evidence, Selection
from anne.selection.vote import vote


def select_ssr(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    confidence, labels = relabel(evidence, options.gamma_r)
    # At least k and at most k: exactly the k most similar.
    clean, k = vote(
        evidence.team,
        evidence.features,
        labels,
        options.k,
        rows=None,
        kmax=options.k,
        include_self=options.include_self,
        balance=True,
    )
    selection = Selection(clean, labels, labels != evidence.labels, confidence, k=k)
    return hear_appeals(selection, evidence, options)
