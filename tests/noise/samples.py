"""Generated features and labels."""

import numpy as np
from scipy.special import softmax


def blobs(rows=600, classes=4, apart=1.5, width=16, seed=0):
    """Features, true classes, and the exact probability of each class given the features."""
    rng = np.random.default_rng(seed)
    centres = apart * rng.normal(size=(classes, width))
    truth = rng.permutation(rows) % classes
    features = centres[truth] + rng.normal(size=(rows, width))
    return features, truth, softmax(features @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)


def scramble(truth, rate, seed=1):
    rng, classes = np.random.default_rng(seed), truth.max() + 1
    other = (truth + rng.integers(1, classes, len(truth))) % classes
    return np.where(rng.random(len(truth)) < rate, other, truth)


def two_clouds(rows, width, apart, share=0.5, seed=0):
    """Two Gaussians whose centres are `apart`, the second with that `share` of the rows."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < share).astype(int)
    return rng.normal(size=(rows, width)) + apart / np.sqrt(width) * truth[:, None], truth
