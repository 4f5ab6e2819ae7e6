"""Selection by small loss: a network fits right labels before wrong ones."""

import torch
from torch import Tensor

from anne.selection.exact import widen
from anne.selection.mixture import upper_posterior
from anne.selection.options import SelectionOptions
from anne.selection.relabel import relabel
from anne.selection.restore import restore_labels
from anne.selection.types import Selection, SelectorInput


def select_small_loss(samples: SelectorInput, options: SelectionOptions) -> Selection[Tensor]:
    confidence, labels = relabel(samples, options.gamma_r)
    clean = clean_by_loss(samples.probs, labels)
    selection = Selection(clean, labels, labels != samples.labels, confidence)
    return restore_labels(selection, samples, options)


def clean_by_loss(probs: Tensor, labels: Tensor) -> Tensor:
    """Whether each sample's cross-entropy belongs to the lower of two Gaussians."""
    own = probs.gather(1, labels[:, None])[:, 0]
    loss = -widen(own).clamp(min=torch.finfo(torch.float32).tiny).log()
    posterior = upper_posterior(loss, torch.zeros_like(labels))
    return (posterior < 0.5) | posterior.isnan()  # what cannot be split stays whole
