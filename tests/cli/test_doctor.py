from typer.testing import CliRunner

import anne_core
from anne.cli import app


def test_every_back_end_is_checked():
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0, result.output
    for simd in anne_core.build_info()["available_simd"]:
        (line,) = (line for line in result.output.splitlines() if line.startswith(f"CPU, {simd}"))
        assert "agrees" in line


def test_a_wrong_kernel_is_named(monkeypatch):
    right = anne_core.cosine_similarity
    monkeypatch.setattr(anne_core, "cosine_similarity", lambda a, b: right(a, b) + 1e-4)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    assert "cosine_similarity on relu features" in result.output
