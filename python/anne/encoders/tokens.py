"""How a text model splits texts, read without loading the model or torch."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_TOKENS = 256
_MOST_CHARACTERS_PER_TOKEN = 16


@dataclass(frozen=True)
class Tokeniser:
    split: Callable[[list[str]], list[list[int]]]
    """Each text's tokens, without the special ones that frame it."""
    unknown: int | None
    """The token that stands for anything outside the vocabulary."""
    room: int
    """How many of a text's tokens the model takes at once."""

    def overflows(self, text: str) -> bool:
        if len(text) > _MOST_CHARACTERS_PER_TOKEN * self.room:
            return True
        # A token covers at least a byte, but for one that marks the start.
        return len(whole(text).encode()) >= self.room and len(self.split([text])[0]) > self.room


def read_tokeniser(name: str, revision: str | None) -> Tokeniser:
    """A folder has no `revision`."""
    settings = _json(name, revision, "tokenizer_config.json")
    config = _json(name, revision, "config.json")
    positions = config.get("text_config", config).get("max_position_embeddings")
    window = window_length(settings.get("model_max_length"), positions or config.get("n_positions"))
    if (path := _file(name, revision, "tokenizer.json")) is None:
        return _through_transformers(name, revision, window)
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def split(texts: list[str]) -> list[list[int]]:
        return [tokenizer.encode(whole(text), add_special_tokens=False).ids for text in texts]

    unknown = getattr(tokenizer.model, "unk_token", None) or "<unk>"
    room = window - tokenizer.num_special_tokens_to_add(False)
    return Tokeniser(split, tokenizer.token_to_id(unknown), room)


def window_length(*limits: int | None) -> int:
    return int(min([MAX_TOKENS, *(limit for limit in limits if limit and limit > 0)]))


def whole(text: str) -> str:
    """JSON can hold half an emoji, which tokenizers refuse."""
    return str(text).encode(errors="replace").decode()


def _json(name: str, revision: str | None, file: str) -> Any:
    path = _file(name, revision, file)
    return {} if path is None else json.loads(path.read_bytes())


def _file(name: str, revision: str | None, file: str) -> Path | None:
    if revision is None:
        return path if (path := Path(name, file)).is_file() else None
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(name, file, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def _through_transformers(name: str, revision: str | None, window: int) -> Tokeniser:
    """For a tokenizer that is in an older format, or not downloaded yet."""
    from anne.encoders import hub_models

    tokenizer: Any = hub_models.load_tokenizer(name, revision)

    def split(texts: list[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "verbose": False}
        return [tokenizer(whole(text), **options)["input_ids"] for text in texts]

    room = window_length(window, tokenizer.model_max_length) - tokenizer.num_special_tokens_to_add()
    return Tokeniser(split, tokenizer.unk_token_id, room)
