"""The core alone, without torch: which labels do their neighbours vote against?"""

import numpy as np
from sklearn.datasets import load_digits

import anne_core

features, truth = load_digits(return_X_y=True)
labels = truth.copy()
labels[::20] = (labels[::20] + 1) % 10

vote = anne_core.aknn(features, labels, kmin=10)

wrong = labels != truth
print(f"Rejected {np.sum(~vote.clean & wrong)} of the {wrong.sum()} wrong labels,")
print(f"and {np.sum(~vote.clean & ~wrong)} of the {np.sum(~wrong)} right ones.")
