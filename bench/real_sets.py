"""The audit on every real set, at 400 rows, 1,000 and in full, with its noisy and its true labels.

    python -m bench.real_sets --data DIR [--save FILE] [--against FILE]

A set is a folder of DIR whose train.csv has true classes, beside vectors or records. It calls only
`anne.audit`, so another commit can --save its figures for this one to be set --against. The exit
status is 1 on a miss.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import anne

SIZES = (400, 1000)
CIFAR_LABELS = ("aggregate", "random1", "worst")
# Whether more is better.
COMPARED = {"AP": True, "F1": True, "left": False, "false flags": False}


def label_sets(data: Path) -> Iterator[tuple[str, Any, pd.Series, pd.Series]]:
    """Each one's name, inputs, labels and true labels."""
    for path in sorted(data.glob("*/train.csv")):
        name, table, vectors = path.parent.name, pd.read_csv(path), path.with_suffix(".npy")
        if name == "cifar10n":
            for column in (*CIFAR_LABELS, "clean"):
                yield f"{name} {column}", np.load(vectors), table[column], table["clean"]
        elif "true_label" in table and table["true_label"].dtype.kind != "f":
            if not vectors.exists() and {"text", "path"} & set(table):
                continue  # These would need an encoder.
            records = table.drop(columns=["id", "label", "true_label"])
            inputs, truth = np.load(vectors) if vectors.exists() else records, table["true_label"]
            yield name, inputs, table["label"], truth
            yield f"{name} true", inputs, truth, truth


def audit(inputs: Any, labels: pd.Series, rows: Any) -> anne.Audit:
    part = inputs.iloc[rows].reset_index(drop=True) if hasattr(inputs, "iloc") else inputs[rows]
    return anne.audit(part, labels.to_numpy()[rows], progress=False)


def measure(inputs: Any, labels: pd.Series, truth: pd.Series, rows: Any, shift: bool) -> Any:
    """In percent. `shift` is what leaving out a twentieth of the rows does to the share flagged."""
    result, true = audit(inputs, labels, rows), truth.to_numpy()[rows]
    found, wrong = result.findings, labels.to_numpy()[rows] != true
    figures = {
        "wrong": wrong.mean(),
        "bound": result.summary.get("min_error_rate", np.nan),
        "mean probability": found["error_probability"].mean(),
    }
    if wrong.any():
        figures["AP"] = average_precision_score(wrong, found["error_probability"])
        figures["F1"] = f1_score(wrong, found["needs_review"])
        figures["left"] = (found["suggested_label"].to_numpy() != true).mean()
    else:
        figures["false flags"] = found["is_error"].mean()
    if shift:
        fewer = audit(inputs, labels, rows[len(rows) // 20 :]).findings
        figures["shift"] = abs(fewer["is_error"].mean() - found["is_error"].mean())
    return 100 * pd.Series(figures)


def misses(table: pd.DataFrame, other: pd.DataFrame | None) -> list[str]:
    full = table[table.index.isin([(f"cifar10n {column}", 50_000) for column in CIFAR_LABELS])]
    met = {
        "the bound holds": (table["bound"] <= table["wrong"] + 1).mean() >= 0.95,
        "it is half of CIFAR-10N's rate": (full["bound"] >= full["wrong"] / 2).all(),
        "CIFAR-10N's mean probability": (abs(full["mean probability"] - full["wrong"]) < 3).all(),
        "every shift is under 4 points": not (table.get("shift", pd.Series()) >= 4).any(),
    }
    for name, is_gain in COMPARED.items() if other is not None else ():
        assert other is not None
        gain = (table[name] - other[name]).mean() * (1 if is_gain else -1)
        print(f"Mean {name}: {table[name].mean():.2f}, against {other[name].mean():.2f}")
        met[f"{name} is no worse"] = gain >= 0
    return [name for name, is_met in met.items() if not is_met]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="as docs/public-data.md lays out")
    parser.add_argument("--save", type=Path, help="a CSV file for the figures")
    parser.add_argument("--against", type=Path, help="one that was saved earlier")
    parser.add_argument("--no-shift", action="store_true", help="halves the time")
    options, found = parser.parse_args(), {}
    for name, inputs, labels, truth in label_sets(options.data):
        order = np.random.default_rng(0).permutation(len(labels))
        for size in sorted({min(size, len(order)) for size in (*SIZES, len(order))}):
            print(f"{name}, {size:,} rows", file=sys.stderr, flush=True)
            found[name, size] = measure(inputs, labels, truth, order[:size], not options.no_shift)
    table = pd.DataFrame(found).T.rename_axis(["set", "rows"])
    if options.save:
        table.to_csv(options.save)
    print(table.round(1).to_string(na_rep=""))
    missed = misses(table, options.against and pd.read_csv(options.against, index_col=[0, 1]))
    print(*(f"Missed: {name}." for name in missed), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
