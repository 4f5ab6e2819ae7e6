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


def select_dividemix(samples: SelectorInput, options: SelectionOptions) -> Selection[Tensor]:
    """One network's half of co-divide (Li et al., 2020), with the mixture of its authors' code."""
    labels = samples.labels
    loss = _cross_entropies(samples.probs, labels)
    scaled = (loss - loss.min()) / (loss.max() - loss.min()).clamp(min=1e-30)
    noisy = upper_posterior(scaled, torch.zeros_like(labels), tolerance=1e-2, variance_floor=5e-4)
    posterior = (1 - noisy).nan_to_num(1).float()
    clean, confidence = posterior > 0.5, samples.probs.amax(dim=1)
    selection = Selection(
        clean, labels, torch.zeros_like(clean), confidence, clean_probability=posterior
    )
    return restore_labels(selection, samples, options)


def clean_by_loss(probs: Tensor, labels: Tensor) -> Tensor:
    """Whether each sample's cross-entropy belongs to the lower of two Gaussians."""
    posterior = upper_posterior(_cross_entropies(probs, labels), torch.zeros_like(labels))
    return (posterior < 0.5) | posterior.isnan()  # what cannot be split stays whole


def _cross_entropies(probs: Tensor, labels: Tensor) -> Tensor:
    own = probs.gather(1, labels[:, None])[:, 0]
    return -widen(own).clamp(min=torch.finfo(torch.float32).tiny).log()
