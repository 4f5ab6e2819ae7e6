"""`report.html`: one file, holding its own styles, scripts and thumbnails."""

import hashlib
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from anne.auditing.analysis import Analysis
from anne.auditing.apply.command import apply_command
from anne.auditing.samples import AuditSamples
from anne.auditing.summary import UNSEEN_MISTAKES
from anne.data.inputs.base import PreviewSize
from anne.data.labels.classes import encode
from anne.data.labels.decisions import DECISIONS_VERSION
from anne.runtime import progress

_NEIGHBOURS_SHOWN = 6
_MOST_CONFUSED_CLASSES = 16
_MOST_LISTED = 200
# A page of more samples than this has smaller thumbnails, so that it still opens quickly.
_MANY_SAMPLES = 6000
_PAST_THE_CUT = 200  # how far the page goes down the ranking after the rows that need review


def render_report(analysis: Analysis, summary: dict[str, Any], most_shown: int) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("anne.auditing.review", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = "{:.1%}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    queues = _queues(analysis, most_shown)
    data = {
        "key": _storage_key(analysis.samples),
        "decisionsVersion": DECISIONS_VERSION,
        "kind": summary["kind"],
        "classes": [str(label) for label in analysis.classes],
        "queues": queues,
        "samples": _samples(analysis, queues),
    }
    number = {label: position for position, label in enumerate(analysis.classes)}
    pairs = {
        (number[pair["given_label"]], number[pair["suggested_label"]]): pair["suspects"]
        for pair in summary["confusions"]
    }
    return (
        environment.get_template("report.html")
        .render(
            name=Path(summary["inputs"]["data"] or "data").absolute().name,
            summary=summary,
            command=apply_command(summary["inputs"]),
            unseen_mistakes=UNSEEN_MISTAKES,
            data=data,
            pairs=pairs,
            axis=_most_confused(pairs, len(analysis.classes)),
            worst=sorted(
                enumerate(summary["classes"]), key=lambda x: -(x[1]["estimated_error_rate"] or 0)
            ),
            most_listed=_MOST_LISTED,
        )
        .encode(errors="backslashreplace")
    )


def _most_confused(pairs: dict[tuple[int, int], int], classes: int) -> list[int]:
    if classes <= _MOST_CONFUSED_CLASSES:
        return list(range(classes))
    chosen: list[int] = []
    for pair, _ in Counter(pairs).most_common():
        if len(wider := list(dict.fromkeys([*chosen, *pair]))) > _MOST_CONFUSED_CLASSES:
            break
        chosen = wider
    return chosen


def _storage_key(samples: AuditSamples) -> str:
    """The same for every audit of the same samples and labels, so that decisions carry over."""
    rows = range(len(samples.data.dataset))
    named = json.dumps([[str(samples.id(row)), str(samples.label(row))] for row in rows])
    return hashlib.sha256(named.encode() + b"".join(samples.data.digests)).hexdigest()[:24]


def _queues(analysis: Analysis, most: int) -> dict[str, dict[str, Any]]:
    """The lists to review. An item is a row, with the rows to show beside it."""

    def with_neighbours(rows: Any, limit: int) -> dict[str, Any]:
        similarity, index = (part[:, :_NEIGHBOURS_SHOWN] for part in analysis.neighbours)
        items = [
            {"row": row, "near": index[row].tolist(), "similarity": _rounded(similarity[row])}
            for row in rows[:limit].tolist()
        ]
        return {"total": len(rows), "items": items}

    def vector(row: int) -> Any:
        found = analysis.samples.vector(row)
        return found / (np.linalg.norm(found.astype(np.float64)) or 1)

    fewer = max(most // 4, 1)
    copies = [
        (number, group, row)
        for number, group in enumerate(analysis.duplicates, start=1)
        for row in group.rows
        if not analysis.samples.is_test(row)
    ]
    items = []
    for number, group, row in copies[:fewer]:
        others = [other for other in group.rows[: _NEIGHBOURS_SHOWN + 1] if other != row]
        others = others[:_NEIGHBOURS_SHOWN]
        about = {"number": number, "size": len(group.rows), "exact": group.exact}
        about |= {"conflicting": group.conflicting, "inTest": group.in_test}
        similarity = _rounded([vector(row) @ vector(other) for other in others])
        items.append({"row": row, "near": others, "similarity": similarity, "group": about})
    order = np.argsort(-analysis.probability.round(6), kind="stable")  # as findings.csv has them
    needed = analysis.findings["needs_review"].to_numpy(bool)
    further = order[~needed[order] & (analysis.given[order] >= 0)]
    room = min(most - needed.sum(), _PAST_THE_CUT) if _has_signal(analysis) else 0
    suspects = with_neighbours(order[needed[order]], most)
    suspects["items"] += with_neighbours(further, max(room, 0))["items"]
    return {
        "suspects": suspects,
        "duplicates": {"total": len(copies), "items": items},
        "outliers": with_neighbours(analysis.outliers, fewer),
        "unlabelled": with_neighbours(np.flatnonzero(analysis.given < 0), fewer),
    }


def _has_signal(analysis: Analysis) -> bool:
    return all(warning["code"] != "no_signal" for warning in analysis.warnings)


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 2) for value in values]


def _samples(analysis: Analysis, queues: dict[str, dict[str, Any]]) -> dict[int, Any]:
    """Each sample that the page shows, once however often it appears."""
    samples, probability = analysis.samples, analysis.probability
    items = [item for queue in queues.values() for item in queue["items"]]
    reviewed = {item["row"] for item in items}
    rows = sorted(reviewed.union(*(item["near"] for item in items)))
    # A class may be spelt in several ways, such as 3 and 3.0. The page knows it by one.
    numbers = encode(map(samples.label, rows), analysis.classes)
    table_rows = samples.data.dataset.table_rows
    alternative = encode(analysis.findings["alternative_label"], analysis.classes)
    offered = np.where(analysis.given < 0, analysis.suggested, alternative)
    has_signal = _has_signal(analysis)
    sizes: list[PreviewSize] = (
        ["large", "small"] if len(rows) <= _MANY_SAMPLES else ["medium", "tiny"]
    )

    def describe(row: int, number: int) -> dict[str, Any]:
        label = analysis.classes[number] if number >= 0 else samples.label(row)
        sample: dict[str, Any] = {
            "id": str(samples.id(row)),
            "label": None if label is None else str(label),
        }
        if samples.is_test(row):
            sample["test"] = True
        if row in reviewed:
            if has_signal and offered[row] not in (-1, number):
                sample["suggested"] = str(analysis.classes[offered[row]])
            if has_signal and number >= 0:
                sample["probability"] = round(probability[row], 4)
            if table_rows is not None:
                sample["tableRow"] = int(table_rows[row])
        inputs, at = samples.input(row)
        return sample | inputs.preview(at, sizes[row not in reviewed])

    described = {}
    with ThreadPoolExecutor() as threads, progress.counting("Making the report", len(rows)) as step:
        for row, sample in zip(rows, threads.map(describe, rows, numbers), strict=True):
            described[row] = sample
            step(1)
    return described
