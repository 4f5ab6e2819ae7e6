"""Nyström features, in which a linear model draws the boundaries of a Gaussian kernel machine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne.crossfit.folds import Floats

# Directions among the landmarks that are fainter than this would be lost in float32.
_LEAST_EIGENVALUE = 1e-3


def gaussian_kernel(points: NDArray[Any], landmarks: NDArray[Any]) -> NDArray[Any]:
    """exp(−|a − b|²) for each pair. Scale both to set the kernel's width."""
    logs: NDArray[Any] = 2 * points @ landmarks.T
    logs -= np.square(points).sum(axis=1, keepdims=True)
    logs -= np.square(landmarks).sum(axis=1)
    kernel: NDArray[Any] = np.exp(logs.clip(-30, 0, out=logs), out=logs)
    return kernel


class Nystroem:
    """Maps points to vectors whose dot products approximate `gaussian_kernel`.

    scikit-learn's rotates these back into correlated columns, which slows the optimiser.
    """

    def __init__(self, landmarks: Floats) -> None:
        exact = landmarks.astype(np.float64)
        values, vectors = np.linalg.eigh(gaussian_kernel(exact, exact))
        kept = values > _LEAST_EIGENVALUE
        self.landmarks = landmarks
        self.whitening: Floats = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)

    def __call__(self, points: Floats) -> Floats:
        features: Floats = gaussian_kernel(points, self.landmarks) @ self.whitening
        return features
