"""A model that takes a tokenizer's output by keyword, up to its last linear layer."""

import torch
from torch import Tensor

from anne.data.inputs.sequences import FIELDS
from anne.models.callers_body import CallersBody

# On a CPU, a batch in parts of like length wastes less on padding than the parts cost.
_ROWS_OF_A_PART = 16


class SequenceBody(CallersBody):
    def forward(self, inputs: Tensor) -> Tensor:
        """From B×F×L, as `TokenSequences` gives it."""
        places = torch.arange(1, inputs.shape[2] + 1, device=inputs.device)
        ends, order = (places * (inputs[:, 1] > 0)).amax(dim=1).sort(stable=True)
        size = _ROWS_OF_A_PART if inputs.is_cpu else len(inputs)
        parts = zip(torch.split(inputs[order], size), torch.split(ends, size), strict=True)
        features = [self._features(part[..., : int(own[-1])], own) for part, own in parts]
        return torch.cat(features)[order.argsort()]

    def _features(self, inputs: Tensor, ends: Tensor) -> Tensor:
        features = self.run(**self.keywords(inputs))
        # A decoder applies its head at every place, and is read at the last token.
        return features[torch.arange(len(ends)), ends - 1] if features.ndim == 3 else features

    def keywords(self, inputs: Tensor) -> dict[str, Tensor]:
        fields = dict(zip(FIELDS, inputs.transpose(0, 1).contiguous(), strict=False))
        if (pad := getattr(getattr(self.module, "config", None), "pad_token_id", None)) is not None:
            fields[FIELDS[0]] = fields[FIELDS[0]].masked_fill(fields[FIELDS[1]] == 0, pad)
        return fields
