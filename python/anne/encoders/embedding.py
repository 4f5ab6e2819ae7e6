"""`embed`: images or texts in, cached vectors out."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from anne.data import content
from anne.data.dataset import Inputs, kind_of
from anne.encoders.cache import EmbeddingCache
from anne.encoders.pretrained import DEFAULT_ENCODERS, find_encoder
from anne.errors import InputError
from anne.runtime.progress import counting, showing

_BATCH_SIZE = 32


@dataclass(frozen=True, eq=False)
class Embeddings:
    vectors: NDArray[np.float32]
    """N×d, in input order."""
    encoder: str
    """A name or an absolute path, with which `embed` finds the encoder again."""
    fingerprint: str
    """Differs if the encoder's weights do."""
    digests: list[bytes]
    computed: int
    """How many distinct inputs were not in the cache."""


def embed(
    inputs: Inputs,
    encoder: str | None = None,
    device: str | torch.device | None = None,
    *,
    progress: bool = True,
) -> Embeddings:
    """Embed the images or texts of `Samples.inputs`. The encoder loads only if some are new.

    `encoder` is a name on the Hugging Face Hub or a folder; by default DINOv2 for images and MiniLM
    for texts. `device` is by default a CUDA device if there is one.
    """
    if (kind := kind_of(inputs)) == "features":
        raise InputError("--encoder is for images and texts, but the data holds feature vectors.")
    source = find_encoder(DEFAULT_ENCODERS[kind] if encoder is None else encoder)
    cache = EmbeddingCache(f"{kind}-{source.fingerprint}")
    with showing(progress):
        digests = content.digests(inputs)
        row_of = {digest: row for row, digest in enumerate(digests)}
        vectors = cache.get(row_of)
        new = [row for digest, row in row_of.items() if digest not in vectors]
        if kind == "texts":  # Texts of like length waste little on padding.
            new.sort(key=lambda row: -len(inputs[row]))
        if new:
            encode = source.load(kind, device or ("cuda" if torch.cuda.is_available() else "cpu"))
            with counting(f"Embedding {kind}", len(new)) as advance:
                for start in range(0, len(new), _BATCH_SIZE):
                    rows = new[start : start + _BATCH_SIZE]
                    keys = [digests[row] for row in rows]
                    batch = dict(zip(keys, encode(inputs[np.array(rows)]), strict=True))
                    cache.put(batch)
                    vectors |= batch
                    advance(len(rows))
    matrix = np.stack([vectors[digest] for digest in digests])
    return Embeddings(matrix, source.name, source.fingerprint, digests, len(new))
