from types import SimpleNamespace

import numpy as np
import torch

from anne.selection.types import Selection
from anne.training.scoring import Scorer
from anne.training.trainer import Epoch


def test_an_epoch_scores_the_selection_within_each_confidence_set():
    samples = SimpleNamespace(true_labels=np.zeros(8, dtype=object))
    train = SimpleNamespace(samples=samples, labels=np.zeros(8))
    scorer = Scorer(SimpleNamespace(train=train, classes=[0, 1], scored={}))
    selection = Selection(
        clean=torch.tensor([1, 1, 1, 1, 0, 1, 0, 0]).bool(),
        labels=torch.tensor([0, 0, 0, 1, 1, 0, 0, 1]),
        relabelled=torch.zeros(8).bool(),
        confidence=torch.tensor([0.875] * 5 + [0.5] * 3),
        k=torch.tensor([0, 0, 0, 0, 0, 40, 50, 90]),
    )
    record = scorer.epoch_record(1, Epoch(0.1, 1.0, False, selection, {}), {})
    assert (record["threshold"], record["mean_k"]) == (0.501, 60)
    keys = ("samples", "clean", "precision", "recall")
    assert [record[f"high_{key}"] for key in keys] == [5, 4, 75, 100]
    assert [record[f"low_{key}"] for key in keys] == [3, 1, 100, 50]
    assert [record[key] for key in keys[1:]] == [5, 80, 80]
