"""`anne.audit`: read, embed, analyse, and write if asked."""

import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from anne.auditing import folder
from anne.auditing.analysis import analyse
from anne.auditing.own_probs import read_probs
from anne.auditing.result import Audit
from anne.auditing.review.report import render_report
from anne.auditing.samples import AuditSamples, Embedded
from anne.auditing.summary import summarise
from anne.auditing.tables import tabulate
from anne.data.dataset import Dataset
from anne.data.labels.classes import require_classes
from anne.data.loading import Sources, load
from anne.data.readers.request import is_path
from anne.encoders.embedding import encode
from anne.encoders.registry import fit_encoder
from anne.errors import InputError
from anne.runtime.devices import device_name
from anne.runtime.progress import say, showing


def audit(
    data: Any,
    labels: Any = None,
    *,
    probs: Any = None,
    classes: Any = None,
    label_column: str | None = None,
    id_column: str | None = None,
    text_column: str | None = None,
    ignore_column: Any = None,
    encoder: str | os.PathLike[str] | None = None,
    test: Any = None,
    test_labels: Any = None,
    limit: int | None = None,
    show: int = 2000,
    device: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Audit:
    """Finds the wrong labels, duplicates and outliers of a data set.

    Args:
        data: a path, the name of a known data set, a DataFrame, a list of strings or of Pillow
            images, a `Dataset` of Hugging Face or of torch, or an array.
        labels: a label per sample, or a table of them, unless `data` holds them.
        probs: class probabilities from a model that did not train on the row that it predicts:
            N×C, or a table with a column for each class. They count as one more opinion.
        classes: the label of each column of `probs`, where those have no names. By default the
            labels in sorted order.
        label_column: the column of the labels; by default `label`.
        id_column: the column that names each sample; by default `id` or `path`, else a
            DataFrame's index.
        text_column: `data` is a table, and this column holds its texts.
        ignore_column: a column of a table to leave out, or a list of them.
        encoder: a Hugging Face model, its folder, or "ngrams"; by default DINOv2 for images and
            MiniLM for texts.
        test: data to search for copies of the samples. By default the test split that comes with
            `data`, if any; "none" leaves that out.
        test_labels: its labels, in any form that `labels` takes.
        limit: audit only so many samples.
        show: the most suspects on the review page.
        device: where the encoder runs; by default a CUDA device if there is one.
        out: the folder to save the audit in. Without it nothing is written.
        progress: whether to print notes and a progress bar.

    Raises:
        InputError: for a mistake in the arguments or the data.

    Example:
        >>> from sklearn.datasets import load_wine
        >>> wines = load_wine(as_frame=True).frame
        >>> wines.loc[0, "target"] = 2
        >>> found = anne.audit(wines, label_column="target", progress=False).findings
        >>> int(found["error_probability"].idxmax())
        0
    """
    for flag, count in (("show", show), ("limit", 1 if limit is None else limit)):
        if not hasattr(count, "__index__") or count < 1:
            raise InputError(f"--{flag} must be at least 1, not {count!r}.")
    if classes is not None and probs is None:
        raise InputError("classes names the columns of probs, so give probs too.")
    where = device_name(device)
    if out is not None:
        folder.check_replaceable(Path(out).expanduser())
    columns = (label_column, id_column, text_column, None, ignore_column)
    sources = Sources(data, labels, *columns, test, test_labels, encoder)
    with showing(progress):
        dataset, tests = load(sources, limit=limit, tests_need_labels=False, always_index=True)
        held_out = tests.get("test")
        _check(dataset, held_out)
        own = None if probs is None else read_probs(probs, classes, dataset)
        dataset = replace(dataset, notes=(*dataset.notes, *(own.notes if own else ())))
        for note in dict.fromkeys(dataset.notes + (held_out.notes if held_out else ())):
            say(note)
        samples, facts = _embed(dataset, held_out, sources, where)
        say(f"Checking the labels of {len(dataset):,} samples.")
        analysis = analyse(samples, own)
        named = {"limit": limit and int(limit), "probs": str(probs) if is_path(probs) else None}
        summary = {"inputs": sources.described() | named} | facts | summarise(analysis)
        page = cache(partial(render_report, analysis, summary, int(show)))
        result = Audit(tabulate(analysis), summary, page)
        for warning in analysis.warnings:
            say(f"Warning: {warning['message']}")
        if out is not None:
            result.save(out)
    return result


def _check(data: Dataset, test: Dataset | None) -> None:
    """What can be refused before the slow work of embedding."""
    if data.labels is None or all(label is None for label in data.labels):
        raise InputError(
            "The data has no labels. Give them with --labels, or name their --label-column."
        )
    require_classes(data.labels, "An audit")
    if test is not None and test.inputs.describe() != data.inputs.describe():
        raise InputError(
            f"--test holds {test.inputs.describe()}, but the data holds {data.inputs.describe()}."
        )


def _embed(
    data: Dataset, test: Dataset | None, sources: Sources, device: str | None
) -> tuple[AuditSamples, dict[str, Any]]:
    encoder = fit_encoder(data.inputs, sources.encoder)
    facts: dict[str, Any] = {"encoder": encoder and encoder.name, "embedded": 0}

    def embedded(part: Dataset, role: str) -> Embedded:
        result = encode(part.inputs, encoder, device, role)
        facts["embedded"] += result.computed
        return Embedded(part, result.vectors, result.digests or part.inputs.digests())

    parts = embedded(data, ""), None if test is None else embedded(test, "test")
    return AuditSamples(*parts, encoder), facts
