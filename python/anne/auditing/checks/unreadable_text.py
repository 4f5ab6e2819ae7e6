"""Texts in a script that the encoder's tokeniser does not know."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from anne.auditing.checks.base import Report, Subject
from anne.auditing.samples import AuditSamples
from anne.data.inputs.texts import Texts
from anne.encoders.pretrained import PretrainedEncoder
from anne.encoders.records import RecordEncoder
from anne.encoders.tokens import Tokeniser

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TEXTS_JUDGED = 2000
_WORDS_JUDGED = 60  # of a text, evenly spread
_LETTERS_JUDGED = 300  # of a word, which is a sentence in a script without spaces
_LEAST_SHARE_OF_TEXTS = 0.02
_UNKNOWN_SHARE_OF_TOKENS = 0.15
_TOKENS_PER_LETTER_WHEN_SPELLED = 0.75


def check(subject: Subject) -> Report:
    messages = (_message(*source) for source in _sources(subject.samples))
    return Report(warnings=[{"code": "unreadable_text", "message": m} for m in messages if m])


def _sources(samples: AuditSamples) -> Iterator[tuple[str, Any, PretrainedEncoder]]:
    """Each list of texts that a pretrained model reads, with what to call it."""
    encoder, inputs = samples.encoder, samples.data.dataset.inputs
    if isinstance(encoder, PretrainedEncoder) and isinstance(inputs, Texts):
        yield "the texts", inputs.values, encoder
    if isinstance(encoder, RecordEncoder):
        for column, own in zip(encoder.columns, encoder.fitted, strict=True):
            if isinstance(own, PretrainedEncoder):
                texts = inputs.values[column.name].dropna().to_numpy()
                yield f"the texts in {column.name!r}", texts, own


def _message(what: str, texts: Any, encoder: PretrainedEncoder) -> str | None:
    tokeniser = encoder.tokeniser
    # A model that reads every script letter by letter was trained to.
    has_words = len(tokeniser.split(["information"])[0]) < len("information")
    is_unknown = cache(partial(_is_unknown, tokeniser, has_words))
    judged = np.random.default_rng(0).permutation(texts)[:_TEXTS_JUDGED]
    scripts = Counter[str]()
    for text in judged:
        words = text.split()
        words = [word[:_LETTERS_JUDGED] for word in words[:: len(words) // _WORDS_JUDGED + 1]]
        unknown = _letters("".join(filter(is_unknown, words)))
        if 2 * len(unknown) > len(_letters("".join(words))):
            scripts[_script(unknown[len(unknown) // 2])] += 1
    share = scripts.total() / max(len(judged), 1)
    if share < _LEAST_SHARE_OF_TEXTS:
        return None
    names = ", ".join(name for name, _ in scripts.most_common(3))
    multilingual = (
        f"a multilingual encoder, such as --encoder {MULTILINGUAL}"
        if encoder.name != MULTILINGUAL
        else "an encoder that is made for it"
    )
    return (
        f"The encoder {encoder.name} cannot read {share:.0%} of {what}: its tokeniser does not "
        f"know the words of their script ({names}), so what is said of them means little. "
        f"Use {multilingual}, or --encoder ngrams, which needs no download."
    )


def _is_unknown(tokeniser: Tokeniser, has_words: bool, word: str) -> bool:
    """Whether it is lost to the unknown token, or can only be spelled out."""
    if not (letters := _letters(word)):
        return False
    (tokens,) = tokeniser.split([letters])
    if sum(token == tokeniser.unknown for token in tokens) >= _UNKNOWN_SHARE_OF_TOKENS * len(
        tokens
    ):
        return True
    # A wide character is a syllable or a word.
    width = sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in letters)
    is_spelled = len(tokens) >= _TOKENS_PER_LETTER_WHEN_SPELLED * width
    return has_words and is_spelled and _script(letters[len(letters) // 2]) != "Latin"


def _letters(text: str) -> str:
    """With the digits and marks of a word, which holds at least one letter."""
    if not any(map(str.isalpha, text)):
        return ""
    return (
        text if text.isalnum() else "".join(c for c in text if unicodedata.category(c)[0] in "LMN")
    )


def _script(letter: str) -> str:
    name = "LATIN" if letter.isascii() else unicodedata.name(letter, "UNKNOWN").split()[0]
    return "Chinese characters" if name == "CJK" else name.title()
