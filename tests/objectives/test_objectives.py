import numpy as np
import pytest
import torch
from torch.nn.functional import normalize, one_hot

from anne.models import build_network
from anne.objectives.base import Batch, ObjectiveOptions
from anne.objectives.ssr import MixUpWithConsistency
from anne.objectives.supervised import CrossEntropy
from tests.helpers import form_of

LABELS = np.repeat([0, 1, 2], [80, 15, 5])
CLEAN = np.arange(100) % 5 != 0


def objective(kind=MixUpWithConsistency, **options):
    torch.manual_seed(0)
    network = build_network(
        "mlp", form_of((6,)), 3, torch.zeros(6), torch.ones(6), pair=kind.trains_a_pair
    )
    return kind(network, ObjectiveOptions(**options), len(LABELS))


def plan(clean=CLEAN, kind=MixUpWithConsistency, **options):
    return objective(kind, **options).plan(LABELS, clean, (6, 20), np.random.default_rng(0))


def batch():
    views = (torch.randn(8, 6, requires_grad=True), torch.randn(8, 6, requires_grad=True))
    clean = torch.ones(8, dtype=torch.bool)
    return Batch(views, torch.randint(3, (8,)), clean, torch.randperm(100)[:8], torch.rand(8, 2))


def test_plain_training_sees_the_weak_view_of_every_sample():
    (draw,) = plan(np.ones(100, bool), CrossEntropy)
    assert draw.views == ("weak",)
    assert set(np.bincount(np.ravel(draw.rows), minlength=100)) == {1, 2}


def test_clean_samples_fill_the_epoch_with_balanced_classes():
    labelled, _ = plan()
    rows = np.ravel(labelled.rows)
    assert labelled.views == ("strong", "strong")
    assert CLEAN[rows].all()
    assert np.bincount(LABELS[rows]).tolist() == [40, 40, 40]
    assert np.bincount(rows)[96:].tolist() == [10] * 4


def test_balancing_can_be_turned_off():
    rows = np.ravel(plan(balance_classes=False)[0].rows)
    assert set(np.bincount(rows)[CLEAN]) == {1, 2}


def test_the_paper_asks_consistency_of_mixed_noisy_samples():
    _, unlabelled = plan(consistency_on="noisy")
    assert set(np.ravel(unlabelled.rows)) == set(np.flatnonzero(~CLEAN))
    assert unlabelled.mix.shape == (6,) and (unlabelled.mix >= 0.5).all()
    assert len(plan(np.ones(100, bool), consistency_on="noisy")) == 1


def test_the_released_code_asks_it_of_all_samples_unmixed():
    _, unlabelled = plan(consistency_on="all")
    assert set(np.ravel(unlabelled.rows)) == set(range(100))
    assert unlabelled.mix is None


def test_with_no_clean_sample_every_label_is_used():
    assert set(LABELS[np.ravel(plan(np.zeros(100, bool))[0].rows)]) == {0, 1, 2}


def test_the_loss_and_gradient_are_mixup_on_soft_labels_plus_negative_cosine():
    model = objective(mixup_alpha=4, consistency_weight=0.5)
    labelled, unlabelled = batch(), batch()
    loss = model([labelled, unlabelled], np.random.default_rng(3))

    random = np.random.default_rng(3)
    weight = random.beta(4, 4)
    weight, partner = max(weight, 1 - weight), random.permutation(16)
    inputs, targets = torch.cat(labelled.views), one_hot(labelled.labels.repeat(2), 3)
    inputs, targets = (weight * x + (1 - weight) * x[partner] for x in (inputs, targets))
    mixup = -(targets * model.network(inputs).log_softmax(1)).sum(1).mean()
    heads = model.consistency
    weak, strong = (heads.projector(model.network.features(view)) for view in unlabelled.views)
    cosine = (normalize(heads.predictor(strong)) * normalize(weak.detach())).sum(1).mean()
    assert_same_with_gradients(loss, mixup - 0.5 * cosine, model)


def test_plain_training_is_the_mean_negative_log_likelihood():
    model, step = objective(CrossEntropy), batch()
    chances = model.network(step.views[0]).softmax(1)[range(len(step.labels)), step.labels]
    assert_same_with_gradients(model([step], None), -chances.log().mean(), model)


def assert_same_with_gradients(ours, theirs, model):
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-5)
    gradients = (torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_no_gradient_flows_through_the_weak_view():
    model, unlabelled = objective(), batch()
    model([batch(), unlabelled], np.random.default_rng(0)).backward()
    weak, strong = unlabelled.views
    assert weak.grad is None and strong.grad.abs().sum() > 0


@pytest.mark.parametrize("weak_first", [True, False])
def test_the_order_of_the_views_is_a_setting(weak_first):
    model, unlabelled, seen = objective(weak_view_first=weak_first), batch(), []
    model.network.body.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model([batch(), unlabelled], np.random.default_rng(0))
    assert torch.equal(seen[1], unlabelled.views[0 if weak_first else 1])
