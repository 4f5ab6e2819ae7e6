"""A pretrained model from the Hugging Face Hub or a folder, behind the cache."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from anne.data.inputs.base import Inputs, digest_of
from anne.data.inputs.features import Features
from anne.data.inputs.texts import Texts
from anne.encoders.base import Arrays, Encoded, Encoder, Vectors
from anne.encoders.cache import EmbeddingCache
from anne.encoders.tokens import Tokeniser, read_tokeniser
from anne.errors import InputError
from anne.runtime import progress

_BATCH_SIZE = 32
_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")


@dataclass(eq=False)
class PretrainedEncoder(Encoder):
    """The model itself is loaded only once some input is not in the cache."""

    name: str
    kind: str
    fingerprint: str
    """The Hub's commit, or a digest of the folder's files."""
    is_folder: bool
    long_texts: Literal["windows", "start"] = "windows"
    """What is read of a text that the model cannot take at once. Release 0.1 read the start."""
    _loaded: dict[str | None, Callable[[Inputs, bool], Vectors]] = field(default_factory=dict)

    @classmethod
    def fit(cls, inputs: Inputs, name: str) -> Self:
        return cls.find(name, inputs.kind)

    @classmethod
    def find(cls, name: str, kind: str, revision: str | None = None) -> Self:
        """Identifies the model without loading it. The Hub is asked only the first time."""
        folder = Path(name).expanduser()
        if name and folder.is_dir():
            return cls(str(folder.resolve()), kind, _digest_of_folder(folder), is_folder=True)
        import huggingface_hub as hub

        with blaming(name, "is not a folder, and cannot be fetched from the Hugging Face Hub"):
            config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
            if not isinstance(config, str):
                config = hub.hf_hub_download(name, "config.json", revision=revision)
        return cls(name, kind, Path(config).parent.name, is_folder=False)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        about = {"name": self.name, "fingerprint": self.fingerprint, "kind": self.kind}
        return about | ({"long_texts": self.long_texts} if self.kind == Texts.kind else {}), {}

    @classmethod
    def restore(cls, about: dict[str, Any], arrays: Arrays) -> Self:
        """The very revision that was stored, for as long as it can be had."""
        name, kind, stored = about["name"], about["kind"], about["fingerprint"]
        try:
            encoder = cls.find(name, kind, revision=stored)
        except InputError:
            encoder = cls.find(name, kind)
        if encoder.fingerprint != stored:
            if encoder.is_folder:
                raise InputError(f"The encoder in {name} has changed since training.")
            progress.say(
                f"The model was trained on revision {stored} of {name}, which cannot be fetched. "
                f"This is {encoder.fingerprint}. If its weights differ, train again."
            )
        return encoder.reading_as(about)

    def reading_as(self, about: dict[str, Any]) -> Self:
        """With the rule for long texts under which `about` was stored."""
        return replace(self, long_texts=about.get("long_texts", "start"))

    @cached_property
    def tokeniser(self) -> Tokeniser:
        with blaming(self.name, "cannot be loaded"):
            return read_tokeniser(self.name, self.revision)

    @property
    def revision(self) -> str | None:
        return None if self.is_folder else self.fingerprint

    @property
    def identity(self) -> str:
        # The Hub's revision also changes with a model's card.
        return self.fingerprint if self.is_folder else self.name

    def encode(self, inputs: Inputs, device: str | None = None) -> Encoded:
        cache = EmbeddingCache(f"{self.kind}-{self.fingerprint}")
        digests = inputs.digests()
        is_long = self._needs_windows(inputs, device)
        # Under a long text's own digest lies the vector of its start.
        keys = [
            digest_of(b"windows " + digest) if long else digest
            for digest, long in zip(digests, is_long, strict=True)
        ]
        row_of = {key: row for row, key in enumerate(keys)}
        vectors = cache.get(row_of)
        if new := [row for key, row in row_of.items() if key not in vectors]:
            from anne.encoders import hub_models  # It imports torch, which takes seconds.

            model, new = self._model(device), hub_models.batching_order(inputs, new)
            with progress.counting(f"Embedding {self.kind}", len(new)) as advance:
                for rows in _batches(new, is_long):
                    found = model(inputs.take(np.array(rows)), is_long[rows[0]])
                    batch = dict(zip((keys[row] for row in rows), found, strict=True))
                    cache.put(batch)
                    vectors |= batch
                    advance(len(rows))
        return Encoded(Features(np.stack([vectors[key] for key in keys])), digests, len(new))

    def _needs_windows(self, inputs: Inputs, device: str | None) -> list[bool]:
        if not isinstance(inputs, Texts) or self.long_texts == "start":
            return [False] * len(inputs)
        try:
            return list(map(self.tokeniser.overflows, inputs.values))
        except InputError:
            self._model(device)  # It has the plainer complaint if the model is not one for texts.
            raise

    def _model(self, device: str | None) -> Callable[[Inputs, bool], Vectors]:
        from anne.encoders import hub_models

        if device not in self._loaded:
            self._loaded[device] = hub_models.load(self.name, self.revision, self.kind, device)
        return self._loaded[device]


def _batches(rows: list[int], is_long: list[bool]) -> Iterator[list[int]]:
    for long in (True, False):
        alike = [row for row in rows if is_long[row] == long]
        for start in range(0, len(alike), _BATCH_SIZE):
            yield alike[start : start + _BATCH_SIZE]


@contextmanager
def blaming(name: str, what: str) -> Iterator[None]:
    """The libraries raise many kinds of error for an encoder that is absent or unfit."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"The encoder {name!r} {what} ({cause}).") from error


def _digest_of_folder(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(
            f"--encoder: {folder} has no config.json. Write it with save_pretrained()."
        )
    digest = hashlib.sha256()
    with blaming(str(folder), "cannot be read"):
        for path in sorted(folder.iterdir()):
            if path.suffix in _MODEL_SUFFIXES and path.is_file():
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
