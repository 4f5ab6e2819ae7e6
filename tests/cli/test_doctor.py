import re
from types import SimpleNamespace

import pytest
import torch
from typer.testing import CliRunner

import anne_core
from anne.cli import app
from anne.errors import InputError
from anne.runtime.devices import pick_device


def test_every_back_end_is_checked():
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0, result.output
    for simd in anne_core.build_info()["available_simd"]:
        (line,) = re.findall(rf"^CPU, {simd}\b.*", result.output, re.MULTILINE)
        assert "agrees" in line


def test_a_wrong_kernel_is_named(monkeypatch):
    right = anne_core.cosine_similarity
    monkeypatch.setattr(anne_core, "cosine_similarity", lambda a, b: right(a, b) + 1e-4)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    assert "cosine_similarity on relu features" in result.output


@pytest.mark.parametrize(
    ("starts", "oldest_code", "advice"),
    [(False, 75, "Update the driver"), (True, 75, "CUDA 12.6"), (True, 50, "The CPU selects")],
)
def test_a_gpu_that_cannot_be_used_gets_advice_that_works(monkeypatch, starts, oldest_code, advice):
    def properties(device):
        assert starts, "torch raises here if the driver is too old"
        return SimpleNamespace(name="Tesla V100", major=7, minor=0, total_memory=2**34)

    monkeypatch.setattr("anne_core._self_test.failures", lambda place: [])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: [f"sm_{oldest_code}", "sm_120"])
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0 and advice in result.output and "Reinstall" not in result.output
    if oldest_code == 50:
        assert pick_device(None).type == "cuda"
        return
    with pytest.warns(UserWarning, match=advice):
        assert pick_device(None).type == "cpu"
    with pytest.raises(InputError, match=advice):
        pick_device("cuda:0")


@pytest.mark.parametrize(
    ("obstacles", "is_enough"),
    [([], False), (["no kernel image"], False), (["", "no kernel image"], False), ([""], True)],
)
def test_only_require_gpu_fails_where_the_cpu_would_compute(monkeypatch, obstacles, is_enough):
    gpu = SimpleNamespace(name="H100", major=9, minor=0, total_memory=2**36)
    monkeypatch.setattr("anne_core._self_test.failures", lambda place: [])
    monkeypatch.setattr("anne_core._places.obstacle", lambda device: obstacles[device.index])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(obstacles))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(obstacles))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])
    assert CliRunner().invoke(app, ["doctor"]).exit_code == 0
    result = CliRunner().invoke(app, ["doctor", "--require-gpu"])
    assert result.exit_code == (0 if is_enough else 1)
    assert is_enough or isinstance(result.exception, InputError)
