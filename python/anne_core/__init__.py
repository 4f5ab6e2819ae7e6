"""Exact neighbour votes, eigenvector scores and rank signatures for learning with noisy labels.

Every call takes NumPy arrays or torch tensors of any float type and strides, leaves them
unchanged, and returns the same kind on the same device. "Exact" means equal to the float64
answer, except that a pair within 1e-5 of a cut may fall on either side.
"""

from anne_core._kernels import (
    aknn,
    cosine_similarity,
    fine,
    knn,
    otsu,
    rank_match,
    rank_signature,
)
from anne_core._runtime import build_info, set_num_threads

__all__ = [
    "aknn",
    "build_info",
    "cosine_similarity",
    "fine",
    "knn",
    "otsu",
    "rank_match",
    "rank_signature",
    "set_num_threads",
]
