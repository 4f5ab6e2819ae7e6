"""One row of the table: each method's labels and annotators, scored by the truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import anne
from bench.votes.crowds import Crowd
from bench.votes.peers import Verdict, peers

HEADER = (
    *("Crowd", "Majority", "Dawid-Skene", "CROWDLAB", "anne", "Bound on the majority's errors"),
    *("ρ, CROWDLAB", "ρ, anne", "Intervals that hold"),
)
_LEAST_TRUE = {"`music`": 80, "`labelme`": 87}


def compare(draws: Sequence[Crowd], cache: Path) -> tuple[list[str], list[str]]:
    """The means over several draws of one crowd, and the targets that they miss."""
    means = np.mean([_score(crowd, cache) for crowd in draws], axis=0)
    (*_, theirs, ours, _), (their_rho, our_rho, held), name = means[:5], means[5:], draws[0].name
    targets = {
        "behind CROWDLAB": ours >= theirs,
        "too few true labels": ours >= _LEAST_TRUE.get(name, 0),
        "ranks the annotators worse": not our_rho < their_rho,
    }
    cells = [name, *(f"{share:.1f}" for share in means[:5])]
    cells += [f"{their_rho:.3f}".replace("nan", "none"), f"{our_rho:.3f}", f"{held:.0%}"]
    return cells, [missed for missed, met in targets.items() if not met]


def _score(crowd: Crowd, cache: Path) -> list[float]:
    audit = anne.audit(crowd.features, votes=crowd.votes, progress=False)
    found, annotators = audit.findings, audit.annotators
    assert annotators is not None
    verdicts = peers(crowd, cache)
    verdicts["anne"] = Verdict(
        found["suggested_label"].to_numpy(), annotators["accuracy"].to_numpy()
    )
    real = crowd.agreement_with(crowd.truth)
    return [
        *(100 * (verdict.labels == crowd.truth).mean() for verdict in verdicts.values()),
        100 * audit.summary["min_error_rate"],
        *(spearmanr(verdicts[name].quality, real).statistic for name in ("CROWDLAB", "anne")),
        float(
            ((annotators["accuracy_low"] <= real) & (real <= annotators["accuracy_high"])).mean()
        ),
    ]
