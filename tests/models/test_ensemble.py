"""Learners as tensors."""

import pytest
import torch
from torch import nn

import anne
from anne.inference.model_file import ModelCard, serialise
from anne.models.ensemble import ENSEMBLE, Kernel, ensemble, linear
from anne.models.mlp import mlp
from anne.models.trees import Trees


def one_tree():
    columns, thresholds = torch.tensor([[0, 1, 2]]), torch.tensor([[0.0, -1, 1]])
    return Trees(columns, thresholds, torch.tensor([[1.0, 2, 3, 4]]), torch.tensor([[0.0, 1]]))


def every_kind():
    """A blend of 3 features and 2 classes."""
    torch.manual_seed(0)
    members = {
        "network": (nn.Sequential(mlp((3,))[0], nn.Linear(128, 2)), 0.4),
        "linear": (linear(torch.randn(2, 3), torch.randn(2)), 0.3),
        "kernel": (
            Kernel(torch.randn(5, 3), torch.rand(3), torch.randn(5, 2), torch.randn(2)),
            0.2,
        ),
        "trees": (one_tree(), 0.1),
    }
    return ensemble(
        members, torch.randn(2), torch.tensor([0, 0.5]), torch.randn(3), 1 + torch.rand(3)
    ).eval()


def test_a_tree_sends_a_tie_to_the_first_child():
    inputs = torch.tensor([[0.0, -1, 9], [-1, 0, 9], [1, 9, 1], [1, 9, 2]])
    assert one_tree()(inputs).tolist() == [[0, 1], [0, 2], [0, 3], [0, 4]]


def test_a_blend_is_stored_and_loaded(tmp_path):
    network, inputs = every_kind(), torch.randn(20, 3)
    content = serialise(ModelCard(ENSEMBLE, (3,), ["a", "b"]), network.state_dict())
    (tmp_path / "model.safetensors").write_bytes(content)
    assert anne.load(tmp_path, device="cpu").model(inputs).equal(network(inputs))


def test_favour_picks_the_label_and_changes_no_other_logit():
    torch.manual_seed(0)
    logits, favour = 2 * torch.randn(500, 4), torch.tensor([0, 0.5, 1, 3])
    members = {"linear": (linear(torch.eye(4), torch.zeros(4)), 1.0)}
    found = ensemble(members, torch.zeros(4), favour, torch.zeros(4), torch.ones(4))(
        logits
    ).detach()
    for row, result in zip(logits.tolist(), found.tolist(), strict=True):
        label = max(range(4), key=lambda c: row[c] + favour[c])
        assert max(range(4), key=result.__getitem__) == label
        assert result[label] == pytest.approx(max(row), abs=0.1)
        assert result[:label] + result[label + 1 :] == row[:label] + row[label + 1 :]
