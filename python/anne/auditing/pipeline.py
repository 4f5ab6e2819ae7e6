"""`anne audit` from end to end: read, embed, analyse, write."""

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anne.auditing import folder
from anne.auditing.analysis import Encoded, Pool, analyse, check_auditable
from anne.auditing.review.report import render_report
from anne.auditing.summary import summarise
from anne.data import content
from anne.data.dataset import Samples, kind_of
from anne.data.loading import read_samples
from anne.errors import InputError


@dataclass(frozen=True)
class Sources:
    """The inputs as the user named them."""

    data: str
    labels: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    text_column: str | None = None
    test: str | None = None
    test_labels: str | None = None
    encoder: str | None = None
    limit: int | None = None

    def read(self) -> tuple[Samples, Samples | None]:
        if self.test is None and self.test_labels is not None:
            raise InputError("--test-labels needs the data that they belong to: give --test too.")
        names = ("label_column", "id_column", "text_column")
        columns: dict[str, Any] = {name: getattr(self, name) for name in names}
        samples = read_samples(self.data, labels=self.labels, limit=self.limit, **columns)
        if self.test is None:
            return samples, None
        columns["feature_columns"] = samples.feature_columns
        return samples, read_samples(self.test, labels=self.test_labels, is_test=True, **columns)

    def apply_command(self) -> str:
        """The command that carries out the reviewer's decisions."""
        table = Path(self.labels or self.data)
        keeps_format = table.suffix.lower() in (".tsv", ".xlsx", ".jsonl")
        is_parquet_data = self.labels is None and table.suffix.lower() == ".parquet"
        suffix = table.suffix if keeps_format or is_parquet_data else ".csv"
        words = ["anne", "apply", self.labels or self.data, "decisions.csv"]
        for flag in ("label_column", "id_column", "text_column"):
            if (name := getattr(self, flag)) is not None:
                words += [f"--{flag.replace('_', '-')}", name]
        return shlex.join([*words, "--out", f"fixed{suffix}"])


def run_audit(
    sources: Sources, out: Path, device: str | None, most_shown: int, say: Callable[[str], None]
) -> dict[str, Any]:
    """Write the audit to `out`, and return its summary."""
    folder.check_replaceable(out)
    samples, test = sources.read()
    for note in dict.fromkeys(samples.notes + (test.notes if test else ())):
        say(note)
    check_auditable(samples, test)
    facts: dict[str, Any] = {"inputs": asdict(sources), "encoder": None, "embedded": 0}

    def encoded(part: Samples, role: str) -> Encoded:
        if (kind := kind_of(part.inputs)) == "features" and sources.encoder is None:
            return Encoded(part, np.asarray(part.inputs), content.digests(part.inputs))
        from anne.encoders.embedding import embed  # It imports torch, which features do not need.

        result = embed(part.inputs, sources.encoder, device)
        facts.update(encoder=result.encoder, embedded=facts["embedded"] + result.computed)
        reused = len(set(result.digests)) - result.computed
        say(
            f"Embedded {result.computed:,} {role}{kind} with {result.encoder}"
            + (f"; {reused:,} were in the cache." if reused else ".")
        )
        return Encoded(part, result.vectors, result.digests)

    pool = Pool(encoded(samples, ""), None if test is None else encoded(test, "test "))
    say(f"Checking the labels of {len(samples):,} samples.")
    audit = analyse(pool)
    summary = facts | summarise(audit)
    report = render_report(audit, summary, sources.apply_command(), most_shown)
    folder.write_audit(out, audit, summary, report)
    return summary
