"""Texts to token ids, for a model that is fine-tuned. The run keeps the whole tokenizer."""

from typing import Any, Self

import numpy as np

from anne.data.inputs.base import Inputs
from anne.data.inputs.sequences import FIELDS, TokenSequences
from anne.encoders.base import Arrays, Encoded, Encoder
from anne.encoders.model_files import blaming
from anne.encoders.tokens import whole, window_length


class TokenizerEncoder(Encoder):
    name, kind, is_exact = "tokenizer", "texts", True

    def __init__(self, definition: str) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_str(definition)

    @classmethod
    def fit(cls, inputs: Inputs, name: str, positions: int | None = None) -> Self:
        """That of the model of this name. It cuts a text to fit the model's `positions`."""
        from transformers import AutoTokenizer

        with blaming(name, "has no tokenizer that can be loaded"):
            loaded: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            tokenizer = loaded.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(window_length(loaded.model_max_length, positions))
        return cls(tokenizer.to_str())

    def encode(self, inputs: Inputs, device: str | None = None) -> Encoded:
        ids = [self._tokenizer.encode(whole(text)).ids for text in inputs.values]
        fields = dict(zip(FIELDS, (ids, [[1] * len(own) for own in ids]), strict=False))
        return Encoded(TokenSequences.padded(fields, "The texts"))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        definition = np.frombuffer(self._tokenizer.to_str().encode(), np.uint8)
        return super().state()[0], {"tokenizer": definition}

    @classmethod
    def restore(cls, about: dict[str, Any], arrays: Arrays) -> Self:
        return cls(arrays["tokenizer"].tobytes().decode())
