import copy

import numpy as np
import pytest
import torch

from anne.augment.basic import Randomness
from anne.augment.views import ImageViews
from anne.feeding.device import DeviceFeed
from anne.methods.defaults import resolve
from anne.methods.registry import METHODS
from anne.models import build_network
from anne.objectives.base import Batch, Draw
from anne.training.optimiser import build_optimiser
from anne.training.precision import backend_flags
from anne.training.trainer import Trainer
from tests.helpers import form_of
from tests.training.test_train import images, same_weights

CPU = torch.device("cpu")


def trainer(**choices):
    scale = torch.full((1, 1, 1), 100.0)
    feed = DeviceFeed(torch.tensor(images(24, (8, 8, 1))), ImageViews(scale, 1, True, "cutout"))
    is_pair = choices.get("method") == "dividemix"
    network = build_network("small-cnn", form_of((1, 8, 8)), 3, scale, scale, pair=is_pair)
    chosen = {"epochs": 4, "batch_size": 8} | choices
    return Trainer(
        network, feed, torch.arange(24) % 3, resolve(chosen, form_of((1, 8, 8)), 24, 3, CPU)
    ), feed


@pytest.mark.parametrize("optimiser", ["sgd", "adamw"])
@pytest.mark.parametrize("method", ["anne", "rankmatch", "dividemix", "elr"])
def test_the_state_is_all_that_the_next_epoch_needs(method, optimiser):
    (first, _), (second, _) = (trainer(method=method, optimiser=optimiser) for _ in range(2))
    for epoch in range(2):
        first.run_epoch(epoch)
    second.restore(copy.deepcopy(first.state()))
    ours, theirs = first.run_epoch(2), second.run_epoch(2)
    assert method == "elr" or torch.equal(ours.selection.confidence, theirs.selection.confidence)
    assert same_weights(first.objective, second.objective)


def test_selection_sees_probabilities_averaged_over_epochs():
    (loop, feed), seen = trainer(probs_memory=0.4), []
    for epoch in range(4):
        seen.append(loop.infer(feed, "weak", epoch)[1])
        selection = loop.run_epoch(epoch).selection
    average = 0.6 * seen[3] + 0.4 * (2 / 3 * seen[2] + 1 / 3 * seen[1])
    torch.testing.assert_close(selection.confidence, average.amax(dim=1))


def test_the_last_partial_batch_can_be_dropped():
    assert [trainer(batch_size=10, drop_last=drops)[0].steps for drops in (False, True)] == [3, 2]


def test_a_gpu_computes_in_true_float32_and_gets_its_flags_back():
    def flags():
        cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
        return cudnn.benchmark, cudnn.allow_tf32, matmul.allow_tf32, cudnn.conv.fp32_precision

    before = flags()
    with backend_flags(torch.device("cuda"), benchmark=True):
        assert flags() == (True, False, False, "ieee")
    assert flags() == before == (False, True, False, "tf32")


def test_a_feed_mixes_inputs_before_it_makes_their_views():
    inputs = torch.tensor([0, 100, 200], dtype=torch.uint8).view(3, 1, 1, 1)
    feed = DeviceFeed(inputs, lambda batch, view, random: batch.flatten().tolist())
    draw = Draw([np.array([2, 0, 1])], ("weak",), np.array([0.75]))
    assert list(feed.read(draw, Randomness.seeded(CPU, 0))) == [([175, 50, 75],)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "choices"),
    [((5,), {}), ((3, 8, 8), {}), ((3, 8, 8), {"variant": "paper", "strong_view": "autoaugment"})],
)
def test_a_step_stays_on_its_device_and_reads_nothing_back(method, shape, choices, monkeypatch):
    # The core takes no meta tensors; its own tests hold that this call does not wait.
    monkeypatch.setattr("anne_core.rank_match", lambda rows, r: (rows @ rows.T).bool())
    # Meta tensors have no values: reading one, or mixing it with a CPU tensor, raises.
    settings = resolve(choices, form_of(shape), 200, 2, CPU)
    is_image = len(shape) == 3
    scale = torch.ones((3, 1, 1) if is_image else shape, device="meta")
    kind = torch.uint8 if is_image else torch.float32
    inputs = torch.empty(200, *shape[::-1], dtype=kind, device="meta")
    feed = DeviceFeed(inputs, form_of(shape).kind.views(settings, scale, scale))
    kind = METHODS[method].objective
    network = build_network(
        settings.model, form_of(shape), 2, scale, scale, pair=kind.trains_a_pair
    )
    objective = kind(network, settings, 200).to("meta")

    random, labels = Randomness.seeded(CPU, 0), np.arange(200) % 2
    on_device = torch.tensor(labels, device="meta")
    clean, batches = np.tile(labels == 0, (len(network.members), 1)).squeeze(), []
    for draw in objective.plan(labels, clean, (1, 200), random.host):
        own = on_device[: len(draw.rows[0])]
        chances = own.float()[:, None].repeat(1, 2)
        batches.append(Batch(next(feed.read(draw, random)), own, own.bool(), own, chances))
    objective(batches, random.host).backward()
    assert all(member.head.weight.grad.is_meta for member in network.members)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_the_fused_step_of_a_gpu_trains_as_the_plain_one(precision):
    # The heads join after an epoch of warm-up, and loss scaling skips the first steps.
    weights = []
    for fused in (False, True):
        torch.manual_seed(0)
        loop, _ = trainer(variant="paper", warmup=1, precision=precision, strong_view="cutout")
        loop.optimiser = build_optimiser(loop.objective, loop.settings, fused)
        for epoch in range(2):
            loop.run_epoch(epoch)
        weights.append(dict(loop.objective.named_parameters()))
    torch.testing.assert_close(*weights, atol=1e-2 if precision == "float16" else 1e-4, rtol=0)
