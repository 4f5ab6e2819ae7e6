"""`anne.register_method`: a user's selector or loss, as an entry of the registry."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from inspect import signature
from typing import Any

import torch
from torch import Tensor

from anne.errors import InputError
from anne.methods.registry import METHODS, WITHOUT_RESTORING, Method, find_method
from anne.objectives.base import ObjectiveOptions
from anne.objectives.custom import objective_around
from anne.objectives.ssr import MixUpWithConsistency
from anne.selection.options import SelectionOptions
from anne.selection.types import SelectFunction, Selection, SelectorInput

_BUILT_IN = frozenset(METHODS)


def register_method(
    name: str,
    *,
    select: Callable[[Tensor, Tensor, Tensor], Any] | str | None = None,
    loss: Callable[..., Tensor] | str | None = None,
) -> None:
    """Adds a method, which `train`, `benchmark`, `select` and `Selector` then know by its name.

    Args:
        name: letters, digits, `-` and `_`. Registering it again replaces it.
        select: `select(features, labels, probs)`, called before each epoch after the warm-up with
            tensors of N×d, N class numbers and N×C. It returns N booleans that mark the samples
            to train on, or a `Selection`, which can also relabel. It may instead be the name of a
            method, for that one's selector. Without it, every sample is trained on.
        loss: `loss(logits, labels)`, of a batch of selected samples in their weak view. It returns
            a number or one for each sample. A parameter named `features` gets the batch's B×d
            features, and one named `rows` the samples' numbers. An `nn.Module` is copied for each
            run, and trained and saved with it. It may instead be the name of a method, for that
            one's loss. Without it, the loss is ANNE's.

    >>> def agreeing(features, labels, probs):
    ...     return probs.argmax(dim=1) == labels
    >>> anne.register_method("agreeing", select=agreeing, loss="ce")
    """
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
        raise InputError(f"name cannot be {name!r}: use letters, digits, - and _.")
    if name in _BUILT_IN:
        raise InputError(f"name cannot be {name!r}: that method is built in. Choose another.")
    if select is None and loss is None:
        raise InputError("Give select, loss or both.")
    for argument, value in (("select", select), ("loss", loss)):
        if isinstance(value, type) or not (isinstance(value, str | None) or callable(value)):
            raise InputError(f"{argument} must be a function or a method's name, not {value!r}.")

    if isinstance(select, str):
        method = find_method(select, must_select=True)
    else:
        _require_arguments(select, "select", "features", "labels", "probs")
        selector = None if select is None else _selector_around(select)
        method = Method(selector, MixUpWithConsistency, defaults=WITHOUT_RESTORING)
    if loss is None or isinstance(loss, str):
        method = _with_loss_of(method, find_method(loss or "anne"))
    else:
        _require_arguments(loss, "loss", "logits", "labels")
        method = _with_loss_of(method, Method(None, objective_around(loss)))
    METHODS[name] = method


def _with_loss_of(method: Method, other: Method) -> Method:
    """The settings of a loss go with it."""
    of_a_loss = {each.name for each in fields(ObjectiveOptions)}

    def merged(own: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in own.items() if key not in of_a_loss}
        return kept | {key: value for key, value in theirs.items() if key in of_a_loss}

    return replace(
        method,
        objective=other.objective,
        defaults=merged(method.defaults, other.defaults),
        published=merged(method.published, other.published),
    )


def _require_arguments(function: Any, name: str, *arguments: str) -> None:
    if function is None:
        return
    try:
        signature(getattr(function, "forward", function)).bind_partial(*arguments)
    except TypeError as error:
        raise InputError(f"{name} must take ({', '.join(arguments)}): {error}.") from error
    except ValueError:  # A built-in function has no signature.
        return


def _selector_around(select: Callable[[Tensor, Tensor, Tensor], Any]) -> SelectFunction:
    def selector(samples: SelectorInput, options: SelectionOptions) -> Selection[Tensor]:
        given, probs = samples.labels, samples.probs
        # A copy, so that relabelling in place cannot reach the given labels.
        result = select(samples.features, given.clone(), probs)
        parts = (result.clean, result.labels) if isinstance(result, Selection) else (result, given)
        try:
            clean, labels = (torch.as_tensor(part, device=given.device) for part in parts)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"select must return booleans or a Selection ({error}).") from error
        if clean.dtype != torch.bool or clean.shape != given.shape:
            raise InputError(
                f"select must return {len(given):,} booleans, one for each sample, and not "
                f"{clean.dtype} of the shape {tuple(clean.shape)}."
            )
        classes = torch.arange(probs.shape[1], device=given.device)
        if labels.shape != given.shape or not torch.isin(labels, classes).all():
            raise InputError(f"select's labels must each be a class, from 0 to {len(classes) - 1}.")
        labels = samples.process_group.agree(labels.long())
        return Selection(clean, labels, labels != given, probs.amax(dim=1))

    return selector
