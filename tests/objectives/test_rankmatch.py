import math

import numpy as np
import pytest
import torch

from anne.errors import InputError
from anne.losses import diversity_loss, rank_contrastive_loss
from anne.objectives.base import Batch
from anne.objectives.rankmatch import RankMatch
from tests.objectives.test_objectives import CLEAN, LABELS, objective, plan


def batch(clean):
    weak = torch.randn(len(clean), 6)
    weak[1::2] = weak[::2] + 0.01  # so that some signatures match
    views = (weak, weak + 0.3 * torch.randn_like(weak))
    rows, clean = torch.arange(len(clean)), torch.tensor(clean)
    return Batch(views, rows % 3, clean, rows, clean.float()[:, None])


def test_the_pair_and_diversity_losses_by_hand():
    weak = torch.tensor([[0.8, 0.2], [0.4, 0.6]]).log()
    strong = torch.tensor([[0.5, 0.5], [0.1, 0.9]]).log()
    # The products p·q are [[0.5, 0.26], [0.5, 0.58]]. The rows share their top two channels only.
    features = torch.tensor([[3.0, 2, 0], [2, 3, 0]])
    alike, apart = (rank_contrastive_loss(weak, strong, features, r).item() for r in (2, 1))
    assert alike == pytest.approx(-math.log(0.5 * 0.26 * 0.5 * 0.58) / 4)
    assert apart == pytest.approx(-math.log(0.5 * 0.74 * 0.5 * 0.58) / 4)
    expected = math.log(0.5 / 0.6) / 2 + math.log(0.5 / 0.4) / 2
    assert diversity_loss(weak).item() == pytest.approx(expected, abs=1e-6)


def reference(model, step):
    options, count = model.options, len(step.labels)
    features = model.network.features(torch.cat(step.views))
    p, q = model.network.head(features).double().softmax(1).chunk(2)
    signatures = [set(row.topk(options.rank_channels).indices.tolist()) for row in features]
    clean = [-q[i, step.labels[i]].log() for i in range(count) if step.clean[i]]
    noisy = [i for i in range(count) if not step.clean[i]]
    guessed = [-q[i, p[i].argmax()].log() for i in noisy if p[i].max() > options.nu]
    assert not noisy or 0 < len(guessed) < len(noisy)
    pairs = [
        -(p[i] @ q[j] if signatures[i] == signatures[j] else 1 - p[i] @ q[j]).log()
        for i in range(count)
        for j in range(count)
    ]
    lambda_n = len(guessed) / len(clean) if options.lambda_n == "auto" else options.lambda_n
    terms = [(1, clean), (lambda_n, guessed), (options.rank_weight, pairs)]
    terms += [(options.diversity_weight, list((1 / 3 / p.mean(0)).log()))]
    return sum(weight * sum(losses) / len(losses) for weight, losses in terms if losses)


@pytest.mark.parametrize("clean", [[True] * 4 + [False] * 12, [True] * 16, [False] * 16])
@pytest.mark.parametrize("options", [{"lambda_n": 3}, {"rank_weight": 0, "diversity_weight": 2}])
def test_the_loss_and_its_gradient_match_a_sample_at_a_time(clean, options):
    model, step = objective(RankMatch, nu=0.42, **options), batch(clean)
    ours, theirs = model([step], np.random.default_rng(0)), reference(model, step)
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-5)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_an_automatic_lambda_weighs_a_guess_as_a_clean_label():
    model = objective(RankMatch, nu=0.42, lambda_n="auto")
    step = batch([True] * 4 + [False] * 12)
    assert model([step], None).item() == pytest.approx(reference(model, step).item(), abs=1e-5)


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16, None])
def test_saturated_probabilities_leave_the_loss_and_gradients_finite(precision):
    model = objective(RankMatch)
    with torch.no_grad():
        model.network.head.weight *= 1000
        model.network.head.bias[2] = -10_000  # a class that is never predicted
    with torch.autocast("cpu", precision, enabled=precision is not None):
        loss = model([batch([True, False] * 8)], None)
    loss.backward()
    assert loss.isfinite() and all(p.grad.isfinite().all() for p in model.parameters())


def test_mixed_precision_does_not_round_a_product_of_probabilities():
    logits = torch.tensor([[8.0, 0], [8.0, 0]])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = rank_contrastive_loss(logits, logits, torch.eye(2), 1)
    assert mixed == rank_contrastive_loss(logits, logits, torch.eye(2), 1)


def test_an_epoch_draws_every_sample_and_balances_only_the_clean_ones():
    (draw,) = plan(kind=RankMatch, balance_classes=False)
    assert draw.views == ("weak", "strong")
    assert set(np.bincount(np.ravel(draw.rows), minlength=100)) == {1, 2}
    rows = np.ravel(plan(kind=RankMatch, balance_classes=True)[0].rows)
    assert np.ptp(np.bincount(LABELS[rows[CLEAN[rows]]])) <= 2
    assert set(rows[~CLEAN[rows]]) == set(np.flatnonzero(~CLEAN))


def test_a_signature_wider_than_the_features_is_refused():
    with pytest.raises(InputError, match="rank_channels cannot be 129"):
        objective(RankMatch, rank_channels=129)
