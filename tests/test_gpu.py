"""What only a real GPU can show. `make gpu-check` runs these."""

import numpy as np
import pytest
import torch

import anne
from anne.methods.registry import METHODS
from tests.helpers import SELECTING_METHODS
from tests.models.tiny_encoders import image_encoder, text_encoder
from tests.test_device_path import ENOUGH_FOR_A_CHOICE, LABELS, PIXELS, VECTORS
from tests.training.test_resume import arguments, assert_same_run, stop_after

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

QUICK = {"labels": LABELS, "batch_size": 10, "epochs": 3, "device": "cuda", "progress": False}


@pytest.fixture(autouse=True)
def repeatable(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns(method):
    run = anne.train(VECTORS, **QUICK, method=method)
    assert (run.samples["predicted_label"] == LABELS).mean() > 0.9


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch, precision):
    given = arguments(None, precision=precision, device="cuda", batch_size=12)
    anne.train(**given | {"out": tmp_path / "alone"})
    stop_after(monkeypatch, 4, **given | {"out": tmp_path / "stopped"})
    anne.train(**given | {"out": tmp_path / "stopped", "resume": True})
    assert_same_run(tmp_path / "stopped", tmp_path / "alone")


def test_a_run_predicts_alike_on_either_device(tmp_path):
    anne.train(**QUICK | ENOUGH_FOR_A_CHOICE, out=tmp_path)
    there, here = (anne.load(tmp_path, device=name).predict(VECTORS) for name in ("cuda", "cpu"))
    assert there["label"].tolist() == here["label"].tolist()
    np.testing.assert_allclose(there["confidence"], here["confidence"], atol=1e-4)


@pytest.mark.parametrize("method", SELECTING_METHODS)
def test_a_selection_equals_the_cpu_s(method):
    given = torch.tensor(VECTORS), torch.tensor(LABELS), torch.tensor(VECTORS[:, :3]).softmax(1)
    clean = anne.select(*(tensor.cuda() for tensor in given), method).clean
    assert clean.is_cuda and clean.tolist() == anne.select(*given, method).clean.tolist()


def test_half_precision_vectors_point_as_the_cpu_s_do(tmp_path, monkeypatch, capsys):
    texts = [f"ball{row % 12} vote{row // 12} " * (1 + row % 5) for row in range(144)]
    dino, bert = image_encoder(tmp_path / "dino"), text_encoder(tmp_path / "bert")
    for inputs, encoder in ((PIXELS, dino), (texts, bert)):
        vectors = []
        for device, precision in (("cuda", "auto"), ("cpu", "float32")):
            monkeypatch.setenv("ANNE_CACHE", str(tmp_path / device))
            monkeypatch.setenv("ANNE_ENCODER_PRECISION", precision)
            vectors.append(torch.tensor(anne.embed(inputs, encoder=encoder, device=device)))
        assert "in float16" in capsys.readouterr().out
        assert torch.cosine_similarity(*vectors).min() > 0.999
