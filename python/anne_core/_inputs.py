"""Generated features that strain the kernels, for the tests, the benchmarks and `anne doctor`."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator


def gaussian(rng: Rng, n: int, d: int) -> Array:
    return rng.standard_normal((n, d), np.float32)


def _around(rng: Rng, centres: Array, n: int, spread: float) -> Array:
    members = centres[rng.integers(len(centres), size=n)]
    return np.asarray(members + spread * gaussian(rng, n, centres.shape[1]))


def embeddings(rng: Rng, n: int, d: int) -> Array:
    """Ten loose classes whose variance lies mostly in a few directions, as an encoder's does."""
    latent = _around(rng, 0.7 * gaussian(rng, 10, 64), n, 1) / np.arange(1, 65, dtype="f4") ** 0.3
    return np.asarray(latent @ gaussian(rng, 64, d) + gaussian(rng, n, d))


def relu(rng: Rng, n: int, d: int) -> Array:
    return np.asarray(np.maximum(embeddings(rng, n, d) + 1.5, 0) * np.exp(gaussian(rng, 1, d) / 2))


def collapsed(rng: Rng, n: int, d: int) -> Array:
    """Similarities within a class crowd round the first radius, 0.99."""
    return _around(rng, gaussian(rng, 3, d), n, 0.1)


def dominant_channel(rng: Rng, n: int, d: int) -> Array:
    features = gaussian(rng, n, d)
    features[:, rng.integers(d)] *= 100
    return features


def near_duplicates(rng: Rng, n: int, d: int) -> Array:
    return _around(rng, gaussian(rng, n // 20 + 1, d), n, 3e-3)


def duplicates(rng: Rng, n: int, d: int) -> Array:
    return _around(rng, gaussian(rng, n // 40 + 2, d), n, 0)


def sparse(rng: Rng, n: int, d: int) -> Array:
    """Small whole numbers: zero vectors, and similarities that fall exactly on a cut."""
    return (rng.integers(-2, 3, (n, d)) * (rng.random((n, d)) < 2 / (d + 1))).astype(np.float32)


def extreme_lengths(rng: Rng, n: int, d: int) -> Array:
    return np.asarray(gaussian(rng, n, d) * rng.choice(np.array([1e30, 1, 1e-30], "f4"), (n, 1)))


KINDS: dict[str, Callable[[Rng, int, int], Array]] = {
    make.__name__: make
    for make in (
        gaussian,
        embeddings,
        relu,
        collapsed,
        dominant_channel,
        near_duplicates,
        duplicates,
        sparse,
        extreme_lengths,
    )
}


def make(kind: str, n: int, d: int, seed: int = 0, classes: int = 5) -> tuple[Array, Array]:
    """Features of a kind, and random labels of uneven classes."""
    rng = np.random.default_rng(seed)
    return KINDS[kind](rng, n, d), (rng.random(n) ** 2 * classes).astype(np.int64)
