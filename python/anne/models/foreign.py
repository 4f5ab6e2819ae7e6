"""Networks that we did not write: finding their features, by running them once."""

import torch
from torch import Tensor, nn

from anne.data.inputs.base import Inputs
from anne.data.inputs.network import Form
from anne.data.inputs.sequences import TokenSequences
from anne.errors import InputError
from anne.models.callers_body import CallersBody, logits_in, watching
from anne.models.sequence_body import SequenceBody
from anne.models.transformers_models import is_from_transformers, transformer_in


def split_module(module: nn.Module, form: Form, classes: int) -> tuple[nn.Module, nn.Linear]:
    """A body and a head. A classifier keeps its own head; any other output is taken as features."""
    name, has_sequences = type(module).__name__, form.kind is TokenSequences
    body = SequenceBody if has_sequences else CallersBody
    with watching([layer for layer in module.modules() if isinstance(layer, nn.Linear)]) as calls:
        width = output_width(module, form, name)
    if calls and width == classes:
        last, features = calls[-1]
        has_rows = features.ndim == 2 or (has_sequences and is_from_transformers(module))
        if isinstance(last, nn.Linear) and last.out_features == classes and has_rows:
            if not any(weights.requires_grad for weights in module.parameters()):
                raise InputError("model has nothing to train: all of its parameters are frozen.")
            return body(module, last), last
    if is_from_transformers(module) and width != classes:
        raise InputError(
            f"{name} has {width} outputs, but the labels have {classes} classes. "
            f"Load it with num_labels={classes}."
        )
    return body(module, None), nn.Linear(width, classes)


def require_readable_tokens(network: nn.Module, inputs: Inputs) -> None:
    """A model of transformers knows only so many tokens, and so many positions."""
    model = transformer_in(network)
    if model is None or not isinstance(inputs, TokenSequences):
        return
    known, most = model.get_input_embeddings().num_embeddings, inputs.values[..., 0].max()
    if most >= known:
        raise InputError(
            f"input_ids go up to {most:,}, but the model knows {known:,} tokens. "
            "Use its own tokenizer."
        )
    output_width(model, inputs.form(), type(model).__name__)


def accepts(module: nn.Module, form: Form) -> bool:
    try:
        output_width(module, form, "")
    except InputError:
        return False
    return True


@torch.no_grad()
def output_width(module: nn.Module, form: Form, name: str) -> int:
    device = next((weights.device for weights in module.parameters()), None)
    probe = torch.zeros(2, *form.shape, dtype=getattr(torch, form.kind.dtype), device=device)
    try:
        if form.kind is TokenSequences:
            probe[:, 1] = 1
            outputs = logits_in(module.eval()(**SequenceBody(module, None).keywords(probe)))
        else:
            outputs = logits_in(module.eval()(probe))
    except (RuntimeError, ValueError, AssertionError, TypeError, IndexError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        hint = " Set image_size to a size that it can." if form.kind.is_spatial else ""
        raise InputError(
            f"{name} cannot take inputs of {'×'.join(map(str, form.shape))} ({cause}).{hint}"
        ) from error
    if not isinstance(outputs, Tensor) or outputs.ndim < 2 or len(outputs) != 2:
        hint = " Load it with a head, as AutoModelForSequenceClassification does."
        raise InputError(
            f"{name} must return one tensor, of logits or features for each input."
            + hint * is_from_transformers(module)
        )
    if not outputs.is_floating_point():
        raise InputError(f"{name} must return floats, not {outputs.dtype}.")
    return outputs[0].numel()
