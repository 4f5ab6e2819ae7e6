"""An audit in figures: the content of `summary.json`."""

from collections import Counter
from typing import Any

import numpy as np

from anne.auditing.analysis import Audit
from anne.data.dataset import kind_of


def summarise(audit: Audit) -> dict[str, Any]:
    samples, test = audit.pool.data.samples, audit.pool.test
    labelled = audit.given >= 0
    width = len(audit.classes)
    sizes = np.bincount(audit.given[labelled], minlength=width)
    errors = np.bincount(audit.given[labelled], audit.probability[labelled], minlength=width)
    suspects = np.bincount(audit.given[audit.flagged], minlength=width)
    pairs = Counter(zip(audit.given[audit.flagged], audit.suggested[audit.flagged], strict=True))
    sets = {"data": samples} | ({"test": test.samples} if test else {})
    return {
        "kind": kind_of(samples.inputs),
        "samples": len(samples),
        "unlabelled": int((~labelled).sum()),
        "test_samples": len(test.samples) if test else None,
        "suspects": int(suspects.sum()),
        "estimated_error_rate": round(errors.sum() / sizes.sum(), 6),
        "classes": [
            {
                "label": label,
                "samples": int(sizes[number]),
                "suspects": int(suspects[number]),
                "estimated_error_rate": round(errors[number] / sizes[number], 6),
            }
            for number, label in enumerate(audit.classes)
        ],
        "confusions": [
            {
                "given_label": audit.classes[given],
                "suggested_label": audit.classes[suggested],
                "suspects": count,
            }
            for (given, suggested), count in pairs.most_common()
        ],
        "duplicates": {
            "groups": len(audit.duplicates),
            "exact": sum(group.exact for group in audit.duplicates),
            "with_different_labels": sum(group.conflicting for group in audit.duplicates),
            "shared_with_test": sum(group.in_test for group in audit.duplicates),
        },
        "outliers": len(audit.outliers),
        "unreadable": [
            {"set": name, "id": str(id_), "reason": reason}
            for name, part in sets.items()
            for id_, reason in part.unreadable
        ],
        "unlisted": [
            {"set": name, "id": str(id_)} for name, part in sets.items() for id_ in part.unlisted
        ],
        "notes": list(dict.fromkeys(note for part in sets.values() for note in part.notes)),
    }
