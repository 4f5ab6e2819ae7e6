"""`NgramEncoder` in a graph, from plain strings."""

import sys
from functools import cache

import numpy as np

from anne.encoders.ngrams import BUCKETS, LONGEST, NgramEncoder
from anne.inference.exporting.graph import Value

_GREEK = [*range(0x370, 0x400), *range(0x1F00, 0x2000)]


def encode_ngrams(texts: Value, encoder: NgramEncoder) -> Value:
    graph, kept = texts.graph, len(encoder.buckets)
    grams, rows = _grams(*_characters(texts))
    hashes = grams.op("MurmurHash3", seed=0, positive=0).cast(np.int64)
    place_of = {int(bucket): place for place, bucket in enumerate(encoder.buckets)}
    # The buckets that were not kept share one more column, which has no weight.
    places = hashes.op("Abs").op("Mod", BUCKETS).looked_up(place_of, kept)
    ones = graph.op("Expand", np.float32(1), places.size(0))
    zeros = graph.op("Expand", np.float32(0), texts.size(0) * (kept + 1))
    counts = zeros.op("ScatterElements", rows * (kept + 1) + places, ones, reduction="add")
    counts = counts.op("Reshape", [-1, kept + 1])
    weighted = (counts.at_least(1).op("Log") + counts.at_most(1)) * np.append(encoder.weights, 0)
    components = graph.constant(np.pad(encoder.components, ((0, 1), (0, 0)))).cast(np.float32)
    return unit_rows(weighted).op("MatMul", components)


def unit_rows(rows: Value) -> Value:
    return rows / rows.op("ReduceL2", [1], keepdims=1).at_least(1e-12)


def _characters(texts: Value) -> tuple[Value, Value]:
    """All the texts' characters in lower case, with spaces round each text; and their rows."""
    graph = texts.graph
    framed = graph.op("StringConcat", "  ", texts).op("StringConcat", "  ")
    grid = framed.op("Tokenizer", mark=0, mincharnum=1, pad_value=" ", separators=[""])
    rows = texts.row_numbers().column().op("Expand", grid.op("Shape")).flat()
    given = _with_final_sigmas(grid.flat())
    lower = given.looked_up(_lower_cases(), "")
    lower = lower.op("Equal", "").op("Where", given, lower)
    # Only İ becomes two characters. Every character gets a second place, which mostly stays empty.
    second = given.looked_up({"İ": "İ".lower()[1]}, "")
    both = graph.joined([lower.column(), second.column()], 1).flat()
    is_filled = ~both.op("Equal", "")
    rows = graph.joined([rows.column()] * 2, 1).flat()
    return both.op("Compress", is_filled), rows.op("Compress", is_filled)


def _with_final_sigmas(characters: Value) -> Value:
    """Σ has another lower case at the end of a word."""
    letters = {chr(code): 1 for code in _GREEK if chr(code).isalpha()}
    is_letter = characters.looked_up(letters, 0) > 0
    ends_word = is_letter.sliced(0, -2) & ~is_letter.sliced(2)
    is_final = characters.graph.joined([[False], ends_word, [False]]) & characters.op("Equal", "Σ")
    return is_final.op("Where", "ς", characters)


def _grams(characters: Value, rows: Value) -> tuple[Value, Value]:
    """Those within words: a space may only start or end one."""
    is_letter = ~characters.op("Equal", " ")
    grams, counts, found, their_rows = characters, is_letter, [], []
    for last in range(1, LONGEST):
        grams = grams.sliced(0, -1).op("StringConcat", characters.sliced(last))
        if last == 1:
            counts = is_letter.sliced(0, -1) | is_letter.sliced(1)
        else:
            counts = counts.sliced(0, -1) & is_letter.sliced(last - 1, -1)
        found.append(grams.op("Compress", counts))
        their_rows.append(rows.sliced(last).op("Compress", counts))
    return characters.graph.joined(found), characters.graph.joined(their_rows)


@cache
def _lower_cases() -> dict[str, str]:
    """The characters that change. Any white space becomes a plain one."""
    characters = map(chr, range(sys.maxunicode + 1))
    return {c: " " if c.isspace() else c.lower()[0] for c in characters if _changes(c)}


def _changes(character: str) -> bool:
    return character.isspace() or character != character.lower()
