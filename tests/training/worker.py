"""What each of two processes checks under torchrun, for test_processes.py: worker.py FOLDER"""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

import anne
from anne.methods.registry import METHODS
from anne.models import Network
from anne.objectives.base import Batch, ObjectiveOptions
from anne.objectives.rankmatch import RankMatch
from anne.runtime.launch import join
from anne_core import _inputs

process_group, _ = join("cpu")
random = np.random.default_rng(0)
truth = np.arange(151) % 3
features = 3 * np.eye(3, 12, dtype=np.float32)[truth] + _inputs.gaussian(random, 151, 12)
labels = np.where(random.random(151) < 0.3, random.integers(3, size=151), truth)


def shared_selections_equal_one_process_s():
    probs = torch.tensor(features[:, :3]).softmax(dim=1)
    for method in (name for name, method in METHODS.items() if method.selector):
        for count in (151, 1):
            given = (features[:count], labels[:count], probs[:count], method)
            shared, alone = anne.select(*given, group=distributed.group.WORLD), anne.select(*given)
            np.testing.assert_equal(vars(shared), vars(alone))


def rankmatch_has_the_whole_batch_s_gradient():
    inputs, given, clean = (torch.tensor(part[:11]) for part in (features, labels, labels == truth))
    gradients = []
    for own in (slice(None), process_group.share(11)):
        torch.manual_seed(0)
        network = Network(nn.Linear(12, 4), nn.Linear(4, 3), torch.zeros(12), torch.ones(12))
        model = RankMatch(network, ObjectiveOptions(rank_channels=1, nu=0.4), 11)
        whole = {}
        if own != slice(None):
            model, whole = (
                DistributedDataParallel(model),
                {"whole": lambda part: process_group.gather(part, 11)},
            )
        columns = (part[own] for part in (given, clean, torch.arange(11), clean[:, None].float()))
        model([Batch((inputs[own], inputs[own] / 2), *columns, **whole)], random).backward()
        gradients.append([parameter.grad for parameter in network.parameters()])
    torch.testing.assert_close(*gradients)


def every_method_ends_alike_in_every_process(folder):
    for method, variant in [*((method, "auto") for method in METHODS), ("anne", "paper")]:
        # Each machine names a folder of its own, and only the lead's is written.
        out = folder / f"rank-{process_group.rank}" / f"{method}-{variant}"
        run = anne.train(
            features,
            labels=labels,
            method=method,
            variant=variant,
            epochs=4,
            warmup=1,
            batch_size=33,
            out=out,
        )
        state = {key: value.numpy() for key, value in run.model.state_dict().items()}
        np.testing.assert_equal(*process_group.everyones((state, run.samples.verdict.tolist())))
        assert (run.samples.predicted_label == truth).mean() > 0.8, method


def the_lead_s_module_is_everyone_s_from_the_start():
    losses = []
    for seed in (0, process_group.rank):
        torch.manual_seed(seed)
        module = nn.Sequential(nn.Linear(12, 8), nn.ReLU(), nn.Linear(8, 3))
        run = anne.train(features, labels=labels, model=module, epochs=2, epoch_samples=75)
        losses.append([record["loss"] for record in run.metrics])
    np.testing.assert_equal(*losses)


def mistakes_reach_every_process(folder):
    for changes, message in [
        ({"out": folder / "rank-0" / "ce-auto"}, "already holds a run"),
        ({"batch_size": 3}, "too small to share"),
        ({"labels": np.roll(labels, process_group.rank)}, "different data"),
        ({"data": features if process_group.leads else "absent.npy"}, "absent.npy"),
    ]:
        with np.testing.assert_raises_regex(anne.InputError, message):
            anne.train(**{"data": features, "labels": labels} | changes)


shared_selections_equal_one_process_s()
rankmatch_has_the_whole_batch_s_gradient()
every_method_ends_alike_in_every_process(Path(sys.argv[1]))
the_lead_s_module_is_everyone_s_from_the_start()
mistakes_reach_every_process(Path(sys.argv[1]))
print(f"rank {os.environ['RANK']} is done")
