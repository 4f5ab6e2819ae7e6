"""GCE, ELR and DivideMix, each against its paper's formula written out."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from anne import losses
from anne.objectives.dividemix import DivideMix
from anne.objectives.supervised import EarlyLearning, GeneralizedCrossEntropy
from tests.objectives.test_objectives import (
    CLEAN,
    assert_same_with_gradients,
    batch,
    objective,
    plan,
)


def test_gce():
    model, step = objective(GeneralizedCrossEntropy, gce_q=0.6), batch()
    own = model.network(step.views[0]).softmax(1)[range(8), step.labels]
    assert_same_with_gradients(model([step], None), ((1 - own**0.6) / 0.6).mean(), model)


def test_gce_stays_finite_where_a_label_has_no_chance():
    logits = torch.tensor([[1e4, 0]], requires_grad=True)
    losses.generalized_cross_entropy(logits, torch.tensor([1])).backward()
    assert logits.grad.isfinite().all()
    with pytest.raises(ValueError, match="q must be above 0"):
        losses.generalized_cross_entropy(logits, torch.tensor([1]), q=0)


def test_elr_keeps_a_running_mean_for_each_sample():
    model, means = objective(EarlyLearning, elr_weight=2), torch.zeros(100, 3)
    first = batch()
    for step in (first, batch(), replace(batch(), rows=first.rows.flip(0))):
        logits = model.network(step.views[0])
        probs = logits.softmax(1)
        means[step.rows] = 0.7 * means[step.rows] + 0.3 * probs.detach()
        penalty = (1 - (means[step.rows] * probs).sum(1)).log().mean()
        expected = cross_entropy(logits, step.labels) + 2 * penalty
        assert_same_with_gradients(model([step], None), expected, model)
    model.eval()([first], None)
    torch.testing.assert_close(model.elr.targets, means)


def test_each_network_of_dividemix_trains_on_the_others_division():
    other = np.arange(100) < 30
    draws = plan(np.stack([CLEAN, other]), DivideMix)
    for draw, pool in zip(draws, (other, ~other, CLEAN, ~CLEAN), strict=True):
        assert np.shape(draw.rows) == (6, 10) and pool[np.ravel(draw.rows)].all()


@pytest.mark.parametrize(("epochs", "lambda_u"), [(0, 0), (4, 6.25), (40, 25)])
def test_the_loss_of_dividemix(epochs, lambda_u):
    model = objective(DivideMix)
    batches = [replace(batch(), epochs_after_warmup=epochs) for _ in range(4)]
    twin, random = deepcopy(model), np.random.default_rng(1)

    def sharpened(probs):
        return (probs**2 / (probs**2).sum(1, keepdim=True)).detach()

    expected = 0
    for own, (clean, noisy) in enumerate((batches[:2], batches[2:])):
        net, peer = twin.network.members[own].train(), twin.network.members[1 - own].eval()
        guess = sharpened(sum(n(v).softmax(1) for n in (net, peer) for v in noisy.views) / 4)
        w, mean = clean.clean_probability[:, [1 - own]], sum(net(v).softmax(1) for v in clean.views)
        refined = sharpened(w * one_hot(clean.labels, 3) + (1 - w) * mean / 2)
        weight = random.beta(4, 4)
        weight, partner = max(weight, 1 - weight), random.permutation(32)
        stacked = torch.cat([*clean.views, *noisy.views]), torch.cat([refined] * 2 + [guess] * 2)
        inputs, targets = (weight * x + (1 - weight) * x[partner] for x in stacked)
        probs = net(inputs).softmax(1)
        expected -= (targets * probs.log())[:16].sum(1).mean()
        expected += lambda_u * (probs - targets)[16:].square().mean()
        expected += (1 / 3 / probs.mean(0)).log().mean()
    loss = model(batches, np.random.default_rng(1))
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    ours, theirs = (
        torch.autograd.grad(value, list(pair.network.body.parameters()))
        for value, pair in ((loss, model), (expected, twin))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


def test_a_pair_predicts_by_the_mean_of_its_logits():
    pair, inputs = objective(DivideMix).network.eval(), torch.randn(5, 6)
    first, second = (member(inputs) for member in pair.members)
    assert not torch.allclose(first, second)
    torch.testing.assert_close(pair(inputs), (first + second) / 2)
