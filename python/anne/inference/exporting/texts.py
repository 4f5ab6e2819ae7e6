"""A text encoder in a graph. A pretrained one takes the ids of the tokenizer in the metadata."""

import json
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from anne.encoders.base import Encoder
from anne.encoders.hub_models import MOST_WINDOWS, open_model
from anne.encoders.ngrams import NgramEncoder
from anne.encoders.pretrained import PretrainedEncoder
from anne.encoders.tokens import window_length
from anne.errors import InputError
from anne.inference.exporting.graph import Graph, Value
from anne.inference.exporting.modules import converted
from anne.inference.exporting.ngrams import encode_ngrams

TOKENIZER_KEY = "tokenizer"
_PADDING = 2**31 - 1  # no token's id, so that the ids say where a text ends and need no mask


class _Windows(NamedTuple):
    """For each: its text's row, and where in the text's tokens it lies."""

    rows: Value
    starts: Value
    lengths: Value


class _SumOfStates(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1)


def encode_texts(graph: Graph, name: str, encoder: Encoder) -> Value:
    """Adds an input of this name, and gives its vectors."""
    if isinstance(encoder, NgramEncoder):
        return encode_ngrams(graph.input(name, "text", object), encoder)
    assert isinstance(encoder, PretrainedEncoder)
    model, tokenizer, _ = open_model(encoder.name, encoder.revision, encoder.kind, "cpu")
    graph.metadata[TOKENIZER_KEY] = _bare_tokenizer(tokenizer, encoder.name)
    head, tail = _frame(tokenizer)
    positions = getattr(model.config, "max_position_embeddings", None)
    room = window_length(tokenizer.model_max_length, positions) - len(head) - len(tail)

    tokens = graph.input(name, "tokens", np.int64, f"{name} length")
    lengths = (tokens < _PADDING).cast(np.int64).total(1)
    windows = _windows(lengths.at_most(room) if encoder.long_texts == "start" else lengths, room)
    ids, mask = _framed(tokens, windows, head, tail, tokenizer.pad_token_id)
    examples = [torch.full((2, 5), tokenizer.pad_token_id), torch.ones(2, 5, dtype=torch.int64)]
    sums = graph.include(converted(_SumOfStates(model), encoder.name, examples, (0, 1)), ids, mask)
    is_own = tokens.row_numbers().column().op("Equal", windows.rows.flat()).cast(np.float32)
    counts = is_own.op("MatMul", mask.total(1).cast(np.float32))
    return is_own.op("MatMul", sums) / counts.at_least(1)


def _bare_tokenizer(tokenizer: Any, name: str) -> str:
    """It pads, but neither cuts a text nor frames it: the graph does both for each window."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(
            f"Cannot export {name}: the tokenizers library cannot run its tokenizer. "
            "Train with another --encoder."
        )
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": None}
    filler = {"pad_id": _PADDING, "pad_type_id": 0, "pad_token": ""}
    changes = {"truncation": None, "post_processor": None, "padding": padding | filler}
    return json.dumps(json.loads(tokenizer.backend_tokenizer.to_str()) | changes)


def _frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The special tokens before and after a text."""
    tokens = tokenizer("a", return_special_tokens_mask=True)
    own = np.flatnonzero(np.equal(tokens["special_tokens_mask"], 0))
    return tokens["input_ids"][: own[0]], tokens["input_ids"][own[-1] + 1 :]


def _windows(lengths: Value, room: int) -> _Windows:
    """Runs of about equal length; of very many, some that are evenly spread. All are columns."""
    runs = ((lengths + (room - 1)) / room).at_least(1)
    taken, slots = runs.at_most(MOST_WINDOWS), np.arange(MOST_WINDOWS)
    step = (runs - 1).cast(np.float64) / (taken - 1).at_least(1).cast(np.float64)
    run = (step * slots).op("Round").cast(np.int64)
    least, longer = lengths / runs, lengths.op("Mod", runs)
    rows = lengths.row_numbers().column().op("Expand", run.op("Shape"))
    grids = rows, run * least + run.at_most(longer), least + (run < longer).cast(np.int64)
    is_taken = (taken > slots).flat()
    return _Windows(*(grid.op("Compress", is_taken).column() for grid in grids))


def _framed(
    tokens: Value, windows: _Windows, head: list[int], tail: list[int], padding: int
) -> tuple[Value, Value]:
    """Each window's ids between the special tokens, and its mask."""
    graph, fixed = tokens.graph, np.array([padding, *head, *tail])
    ends = windows.lengths + len(head)
    place = graph.range((ends + len(tail)).op("ReduceMax").at_least(1))
    mask = place < ends + len(tail)
    # Where each id is found, among the fixed ones followed by all the texts' own.
    source = windows.rows * tokens.size(1) + windows.starts + place + (len(fixed) - len(head))
    source = source.unless(place < len(head), place + 1)
    source = source.unless(~(place < ends), place - windows.lengths + 1).unless(~mask, 0)
    return graph.joined([fixed, tokens.flat()]).op("Gather", source), mask.cast(np.int64)
