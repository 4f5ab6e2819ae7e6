import numpy as np
import torch
from torch import nn

import anne
from bench.pretend_gpu import pretend_gpu
from tests.models.tiny_encoders import image_encoder


def test_an_encoder_in_float32_convolves_without_tf32(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ANNE_ENCODER_PRECISION", "float32")
    dino, forward, seen = image_encoder(tmp_path / "dino"), nn.Conv2d.forward, []
    before = torch.backends.cudnn.conv.fp32_precision

    def watched(layer, pixels):
        seen.append((pixels.device.type, torch.backends.cudnn.conv.fp32_precision))
        return forward(layer, pixels)

    monkeypatch.setattr(nn.Conv2d, "forward", watched)
    pixels = np.random.default_rng(0).integers(256, size=(70, 8, 8, 3), dtype=np.uint8)
    with pretend_gpu():
        anne.embed(pixels, encoder=dino)
    assert len(seen) > 1 and set(seen) == {("cuda", "ieee")}
    assert torch.backends.cudnn.conv.fp32_precision == before != "ieee"
