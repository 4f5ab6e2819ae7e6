"""`report.html`: one file, holding its own styles, scripts and thumbnails."""

import base64
import hashlib
import io
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from anne.auditing.analysis import Audit, Pool
from anne.auditing.apply.decisions import DECISIONS_VERSION
from anne.data.labels.classes import encode
from anne.runtime import progress

_NEIGHBOURS_SHOWN = 6
_MOST_CONFUSED_CLASSES = 16
_MOST_LISTED = 200
# The longest side of a thumbnail and the length of a text: under review, and as a neighbour.
_SIDES = (256, 112)
_CHARACTERS = (3000, 300)
# A page of more samples than this has smaller thumbnails, so that it still opens quickly.
_MANY_SAMPLES = 6000
_SIDES_OF_MANY = (200, 72)


def render_report(audit: Audit, summary: dict[str, Any], command: str, most_shown: int) -> str:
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
    queues = _queues(audit, most_shown)
    data = {
        "key": _storage_key(audit.pool),
        "decisionsVersion": DECISIONS_VERSION,
        "kind": summary["kind"],
        "classes": [str(label) for label in audit.classes],
        "queues": queues,
        "samples": _samples(audit, queues, summary["kind"]),
    }
    number = {label: position for position, label in enumerate(audit.classes)}
    pairs = {
        (number[pair["given_label"]], number[pair["suggested_label"]]): pair["suspects"]
        for pair in summary["confusions"]
    }
    return environment.get_template("report.html").render(
        name=Path(summary["inputs"]["data"]).absolute().name,
        summary=summary,
        command=command,
        data=data,
        pairs=pairs,
        axis=_most_confused(pairs, len(audit.classes)),
        worst=sorted(enumerate(summary["classes"]), key=lambda x: -x[1]["estimated_error_rate"]),
        most_listed=_MOST_LISTED,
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


def _storage_key(pool: Pool) -> str:
    """The same for every audit of the same samples and labels, so that decisions carry over."""
    rows = range(len(pool.data.samples))
    named = json.dumps([[pool.id(row), str(pool.label(row))] for row in rows])
    return hashlib.sha256(named.encode() + b"".join(pool.data.digests)).hexdigest()[:24]


def _queues(audit: Audit, most: int) -> dict[str, dict[str, Any]]:
    """The lists to review. An item is a row, with the rows to show beside it."""
    vectors = audit.pool.data.vectors

    def with_neighbours(rows: Any, limit: int) -> dict[str, Any]:
        similarity, index = (part[:, :_NEIGHBOURS_SHOWN] for part in audit.neighbours)
        items = [
            {"row": row, "near": index[row].tolist(), "similarity": _rounded(similarity[row])}
            for row in rows[:limit].tolist()
        ]
        return {"total": len(rows), "items": items}

    def vector(row: int) -> Any:
        test = audit.pool.test
        found = test.vectors[row - len(vectors)] if test and row >= len(vectors) else vectors[row]
        return found / (np.linalg.norm(found.astype(np.float64)) or 1)

    fewer = max(most // 4, 1)
    copies = [
        (number, group, row)
        for number, group in enumerate(audit.duplicates, start=1)
        for row in group.rows
        if not audit.pool.is_test(row)
    ]
    items = []
    for number, group, row in copies[:fewer]:
        others = [other for other in group.rows[: _NEIGHBOURS_SHOWN + 1] if other != row]
        others = others[:_NEIGHBOURS_SHOWN]
        about = {"number": number, "size": len(group.rows), "exact": group.exact}
        about |= {"conflicting": group.conflicting, "inTest": group.in_test}
        similarity = _rounded([vector(row) @ vector(other) for other in others])
        items.append({"row": row, "near": others, "similarity": similarity, "group": about})
    order = audit.most_suspect_first()
    return {
        "suspects": with_neighbours(order[audit.flagged[order]], most),
        "duplicates": {"total": len(copies), "items": items},
        "outliers": with_neighbours(audit.outliers, fewer),
        "unlabelled": with_neighbours(np.flatnonzero(audit.given < 0), fewer),
    }


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 2) for value in values]


def _samples(audit: Audit, queues: dict[str, dict[str, Any]], kind: str) -> dict[int, Any]:
    """Each sample that the page shows, once however often it appears."""
    pool, probability = audit.pool, audit.probability
    items = [item for queue in queues.values() for item in queue["items"]]
    reviewed = {item["row"] for item in items}
    rows = sorted(reviewed.union(*(item["near"] for item in items)))
    # A class may be spelt in several ways, such as 3 and 3.0. The page knows it by one.
    numbers = encode(map(pool.label, rows), audit.classes)
    table_rows = pool.data.samples.table_rows
    sides = _SIDES if len(rows) <= _MANY_SAMPLES else _SIDES_OF_MANY

    def describe(row: int, number: int) -> dict[str, Any]:
        label = audit.classes[number] if number >= 0 else pool.label(row)
        sample: dict[str, Any] = {
            "id": pool.id(row),
            "label": None if label is None else str(label),
        }
        if pool.is_test(row):
            sample["test"] = True
        if row in reviewed:
            if audit.suggested[row] != audit.given[row]:
                sample["suggested"] = str(audit.classes[audit.suggested[row]])
            if number >= 0:
                sample["probability"] = round(probability[row], 4)
            if table_rows is not None:
                sample["tableRow"] = int(table_rows[row])
        if kind == "images":
            sample["image"] = _thumbnail(pool, row, sides[row not in reviewed])
        elif kind == "texts":
            samples, at = pool.locate(row)
            text, most = str(samples.inputs[at]), _CHARACTERS[row not in reviewed]
            sample["text"] = text if len(text) <= most else text[:most] + "…"
        return sample

    described = {}
    with ThreadPoolExecutor() as threads, progress.counting("Making the report", len(rows)) as step:
        for row, sample in zip(rows, threads.map(describe, rows, numbers), strict=True):
            described[row] = sample
            step(1)
    return described


def _thumbnail(pool: Pool, row: int, side: int) -> str:
    image = pool.picture(row, side)
    image.thumbnail((side, side))
    # The page enlarges a tiny image, and would enlarge the marks of compression with it.
    is_tiny = max(image.size) <= 48
    image.save(encoded := io.BytesIO(), "WEBP", lossless=is_tiny, quality=60, method=2)
    return base64.b64encode(encoded.getvalue()).decode()
