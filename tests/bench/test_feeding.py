"""That the benchmarks measure what they say. Their targets are for them to check."""

import re
import sys

import pytest

from anne.augment import policy as augment_policy
from bench import epoch
from bench.feeding import augmentation, folder


def test_the_comparison_of_distributions_notices_another_policy(monkeypatch):
    images, _ = epoch.generate(600)
    assert min(augmentation.agreement(images).values()) > augmentation.LEAST_P
    other = augment_policy.BatchedAutoAugment("imagenet")
    monkeypatch.setattr(augment_policy, "BatchedAutoAugment", lambda *_: other)
    assert augmentation.agreement(images)["operations"] < augmentation.LEAST_P


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_counts_a_worker_but_not_what_it_shares():
    program = (
        "import os, time; shared = b'x' * 60_000_000\n"
        "if os.fork(): os.wait()\n"
        "else: own = b'y' * 30_000_000; time.sleep(1.5)"
    )
    peak = folder.peak_of([sys.executable, "-S", "-c", program])
    assert 60e6 < peak.main < 85e6 and 30e6 < peak.workers < 45e6


def test_the_epoch_of_gpu_check_runs_on_a_cpu(capsys):
    epoch.main(["--images", "20", "--device", "cpu", "--set", "model=small-cnn"])
    total, *phases = map(float, re.findall(r"\d+\.\d\d", capsys.readouterr().out)[:4])
    assert total > 0 and total == pytest.approx(sum(phases), abs=0.021)
