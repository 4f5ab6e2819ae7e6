"""What a run does differently for a model of Hugging Face's transformers."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from anne.data.inputs.base import Inputs
from anne.data.inputs.features import Tokens
from anne.data.inputs.network import NetworkInputs
from anne.data.inputs.sequences import TokenSequences
from anne.data.inputs.texts import Texts
from anne.encoders.model_files import blaming
from anne.encoders.tokenizer import TokenizerEncoder
from anne.encoders.tokens import position_limit
from anne.errors import InputError, some
from anne.models import ARCHITECTURES, Network
from anne.models.transformers_models import is_from_transformers, name_outputs, reorder_outputs
from anne.training.splits import Splits

# The usual values for BERT. SGD at a network's usual rate would wipe out the pretraining.
_SCHEDULE = {"optimiser": "adamw", "lr": 5e-5, "weight_decay": 0.01, "batch_size": 32, "epochs": 4}


def tokenizer_for(
    inputs: Inputs, module: nn.Module | None, choices: Mapping[str, Any], named: Any
) -> TokenizerEncoder | None:
    """None unless the inputs are texts, and the model is one to fine-tune on them."""
    if not isinstance(inputs, Texts):
        return None
    source: Any
    config: Any
    if module is not None and is_from_transformers(module):
        source, config = os.fspath(named) if named else module.name_or_path, module.config
        if not source:
            raise InputError("model was not loaded by name, so name its tokenizer with encoder=.")
    elif module is None and (source := choices.get("model", "mlp")) not in ARCHITECTURES:
        if named is not None:
            raise InputError("--model fine-tunes, and --encoder embeds. Give one of them.")
        from transformers import AutoConfig

        unknown = "is not mlp, a folder or a model on the Hugging Face Hub"
        with blaming(source, unknown, role="model"):
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    else:
        return None
    return TokenizerEncoder.fit(inputs, str(source), position_limit(config.to_dict()))


def fine_tuning_choices(
    choices: dict[str, Any], inputs: NetworkInputs, module: nn.Module | None
) -> dict[str, Any]:
    """The choices, with a schedule that suits pretrained weights where they name none."""
    is_named = module is None and isinstance(inputs, TokenSequences)
    if not (is_named or is_from_transformers(module)) or choices.get("recipe"):
        return choices
    # Feature consistency would make a step over half as long again.
    lighter = {"consistency_weight": 0} if choices.get("variant", "auto") == "auto" else {}
    return _SCHEDULE | lighter | choices


def prepare_transformer(network: Network, inputs: NetworkInputs, classes: list[Any]) -> None:
    for member in network.members:
        if not is_from_transformers(model := getattr(member.body, "module", None)):
            continue
        assert model is not None
        reorder_outputs(model, member.head, classes)
        name_outputs(model, classes)
        if isinstance(inputs, Tokens) and np.any(inputs.values == model.config.pad_token_id):
            raise InputError(
                "The token ids are padded, but have no attention_mask. Pass the tokenizer's whole "
                "output as the data."
            )


def follow_callers_order(splits: Splits, module: nn.Module | None) -> None:
    """A model is trained in place, so its outputs keep the order that it or its Dataset names."""
    if module is None or not is_from_transformers(module):
        return
    own: Any = module.config
    if any(weights.dtype != torch.float32 for weights in module.parameters()):
        module.float()
        splits.notes.append("The model's weights are now float32, which training needs.")
    named = [name for _, name in sorted(own.id2label.items())]
    by_name = {str(label): label for label in splits.classes}
    for names in (named, [*map(str, splits.train.samples.class_order or ())]):
        if sorted(names) == sorted(by_name):
            splits.reorder_classes([by_name[name] for name in names])
            return
    if splits.classes != list(range(len(splits.classes))):
        splits.notes.append(
            f"The model's outputs now stand for {some(splits.classes)}, in this order, which its "
            "id2label records. For another order, load it with that id2label."
        )
