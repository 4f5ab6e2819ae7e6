"""The code that a GPU would run, on `bench.pretend_gpu`."""

import numpy as np
import pytest
import torch
from torch import nn

import anne
from anne.methods.registry import METHODS
from anne.runtime.transfers import send_together
from bench.feeding import steps
from bench.pretend_gpu import pretend_gpu
from tests.helpers import SELECTING_METHODS
from tests.models.tiny_encoders import image_encoder, text_encoder

RANDOM = np.random.default_rng(0)
LABELS = np.arange(90) % 3
VECTORS = (4 * np.eye(3, 8)[LABELS] + RANDOM.normal(size=(90, 8))).astype(np.float32)
PIXELS = (RANDOM.integers(60, size=(90, 8, 8, 3)) + 90 * LABELS[:, None, None, None]).astype("u1")
ENOUGH_FOR_A_CHOICE = {"data": np.vstack([VECTORS, VECTORS[:, ::-1] / 8 + VECTORS])}
ENOUGH_FOR_A_CHOICE |= {"labels": np.tile(LABELS, 2), "learner": "auto"}
QUICK = {"epochs": 2, "batch_size": 16, "progress": False}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: torch.cat([there[:1], torch.ones(3)]),
        lambda there: torch.ones(3)[there.long()],
        lambda there: np.asarray(there * 2),
        lambda there: nn.Linear(3, 1)(there),
        lambda there: torch.rand(3, device=there.device, generator=torch.Generator()),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_would(mistake):
    with pretend_gpu(), pytest.raises((RuntimeError, TypeError), match=r"cuda|device"):
        mistake(torch.ones(3).to("cuda"))


def test_the_pretend_gpu_counts_copies_and_waits():
    with pretend_gpu() as gpu, gpu.counting():
        there = torch.ones(3).pin_memory().to("cuda", non_blocking=True)
        assert (gpu.counts["copies"], gpu.counts["waits"]) == (1, 0)
        torch.ones(3).to("cuda", non_blocking=True), there[there > 0], there.sum().item()
        assert (gpu.counts["copies"], gpu.counts["waits"]) == (2, 3)


def test_arrays_of_several_types_arrive_in_one_copy():
    arrays = [np.arange(3, dtype="u1"), np.eye(3)[:, ::-1], np.array([True]), np.arange(5)[::2]]
    with pretend_gpu() as gpu:
        sent = send_together(arrays, gpu.device)
        assert gpu.counts["copies"] == 1
        np.testing.assert_equal([tensor.cpu().numpy() for tensor in sent], arrays)


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_and_predicts(kind, method):
    with pretend_gpu(kind):
        run = anne.train(
            VECTORS, labels=LABELS, method=method, device=kind, learner="network", **QUICK
        )
    assert (run.samples.predicted_label == LABELS).mean() > 0.9


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_the_default_learner_trains_and_is_stored(kind, tmp_path):
    with pretend_gpu(kind):
        anne.train(**ENOUGH_FOR_A_CHOICE, device=kind, out=tmp_path, **QUICK)
        there = anne.load(tmp_path, device=kind).predict(VECTORS)["label"]
    assert there.tolist() == anne.load(tmp_path).predict(VECTORS)["label"].tolist()


@pytest.mark.parametrize("method", ["anne", "rankmatch"])
def test_images_that_do_not_fit_are_streamed_to_the_same_result(method, capsys):
    settings = QUICK | {"model": "small-cnn", "strong_view": "autoaugment", "progress": True}
    losses = []
    for free_bytes in (1 << 30, PIXELS.nbytes):
        with pretend_gpu(free_bytes=free_bytes):
            run = anne.train(PIXELS, labels=LABELS, method=method, warmup=1, **settings)
        losses.append([epoch["loss"] for epoch in run.metrics])
        assert ("stays in the host's memory" in capsys.readouterr().out) == (len(losses) == 2)
    assert losses[0] == losses[1]


@pytest.mark.parametrize("method", SELECTING_METHODS)
def test_a_selection_stays_on_the_device_and_equals_the_cpu_s(method):
    given = torch.tensor(VECTORS), torch.tensor(LABELS), torch.tensor(VECTORS[:, :3]).softmax(1)
    expected = anne.select(*given, method).clean
    with pretend_gpu():
        clean = anne.select(*(tensor.cuda() for tensor in given), method).clean
        assert clean.is_cuda and clean.tolist() == expected.tolist()


def test_an_audit_embeds_in_half_precision(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ANNE_CACHE", str(tmp_path / "cache"))
    texts = [
        f"{['ball', 'vote', 'cake'][row % 3]}{row % 7} " * (1 + row // 21) for row in range(180)
    ]
    dino, bert = image_encoder(tmp_path / "dino"), text_encoder(tmp_path / "bert")
    with pretend_gpu() as gpu:
        for inputs, labels, encoder in ((PIXELS, LABELS, dino), (texts, [*LABELS] * 2, bert)):
            gpu.counts.clear()
            anne.audit(inputs, labels, encoder=encoder)
            assert gpu.counts["copies"] and "in float16" in capsys.readouterr().out


@pytest.mark.parametrize("recipe", steps.RECIPES)
def test_a_cifar_step_asks_little_of_the_host(recipe):
    step = steps.count_step(4096, recipe=recipe)
    assert step.operations > 0 and step.meets_targets, step
