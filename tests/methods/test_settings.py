import re
from pathlib import Path

import pytest
import torch

from anne.methods.defaults import resolve
from anne.methods.settings import Settings
from anne.training.optimiser import cosine_lr
from tests.helpers import form_of


def settings(shape=(3, 32, 32), device="cpu", **choices):
    return resolve(choices, form_of(shape), 50_000, 10, torch.device(device))


def test_the_network_suits_the_data_and_the_device():
    assert settings((384,), "cuda").model == "mlp"
    assert settings(device="cpu").model == "small-cnn"
    assert settings(device="cuda").model == "preact-resnet18"
    assert settings().flip and not settings((1, 28, 28)).flip


def test_plain_training_differs_in_nothing_but_the_method():
    assert vars(settings(method="ce")) == vars(settings()) | {"method": "ce"}


def test_a_choice_beats_the_preset_even_where_it_equals_the_papers_value():
    chosen = settings(mixup_alpha="4", kmax=None, include_self="false", epochs="70")
    assert (chosen.mixup_alpha, chosen.kmax, chosen.include_self) == (4, None, False)
    assert (chosen.warmup, chosen.kappa) == (17, "auto")


def test_published_variants_leave_out_our_rules():
    for variant in ("paper", "released"):
        chosen = settings(variant=variant)
        assert (chosen.kappa, chosen.mixup_alpha, chosen.kmin, chosen.k) == (None, 4, 40, 200)
        assert chosen.warmup_relabels and not chosen.probs_memory


def test_published_rankmatch_warms_up_plainly_and_leaves_out_our_rules():
    for variant in ("paper", "released"):
        chosen = settings(method="rankmatch", variant=variant)
        assert (chosen.warmup_method, chosen.balance_classes) == ("ce", False)
        assert (chosen.lambda_n, chosen.rank_weight, chosen.diversity_weight) == (1, 1, 1)
        assert (chosen.kappa, chosen.small_class_votes) == (None, None)


def test_the_learning_rate_falls_along_a_cosine_to_a_fiftieth():
    rates = [cosine_lr(settings(lr=1, epochs=100), epoch) for epoch in (0, 50, 100)]
    assert rates == pytest.approx([1, 0.51, 0.02])


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text(encoding="utf-8")
    assert set(vars(Settings())) <= set(re.findall(r"`(\w+)`", manual))
