"""The faults that are planted in each kind of data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.checks import pictures
from bench.checks.sets import Sample
from bench.checks.trial import (
    Line,
    audit,
    group_of,
    joined,
    near_matches,
    outliers,
    reasons,
    share,
    warns,
)

_EACH = 8
_NOTICE = "This message is meant only for its addressee, and may be kept for training. " * 20
_SCRIPTS = {"Thai": 0x0E01, "Cyrillic": 0x0430, "Chinese": 0x5E00}


def in_images(sample: Sample) -> Iterator[Line]:
    images, labels = sample
    count, untouched = len(images), audit(*sample)
    changes = [change for change in pictures.COPIES.values() for _ in range(_EACH)]
    copies = [change(image) for change, image in zip(changes, images, strict=False)]
    result = audit(images + copies, labels + labels[: len(copies)])
    found = joined(result, ((row, count + row) for row in range(len(copies))))
    yield Line("Duplicates", ", ".join(pictures.COPIES), found, near_matches(untouched))

    faults = [name for name in pictures.FAULTS for _ in range(_EACH // 2)]
    spoilt = [pictures.FAULTS[name](images[row]) for row, name in enumerate(faults)]
    named = reasons(audit(spoilt + images[len(faults) :], labels))
    found = share(named.get(row) == name for row, name in enumerate(faults))
    yield Line("Outliers", ", ".join(pictures.FAULTS), found, outliers(untouched))

    hits = []
    for style, times in [(0, 1), (1, 1), (2, 1), (0, 5), (1, 40)]:
        added = [pictures.placeholder(images[0].size, style)] * times
        named = reasons(audit(images + added, labels + labels[:times]))
        hits.append(all(count + row in named for row in range(times)))
    yield Line("Outliers", "a placeholder, 1 to 40 times", share(hits), "")


def in_texts(sample: Sample, encoder: str | None = None) -> Iterator[Line]:
    texts, labels = sample
    rng = np.random.default_rng(0)
    count, untouched = len(texts), audit(*sample, encoder=encoder)

    def mistyped(text: str) -> str:
        at = int(rng.choice([at for at, letter in enumerate(text) if letter.isalpha()]))
        return text[:at] + str(rng.choice(["", "x", text[at] * 2])) + text[at + 1 :]

    originals = [*range(60), *[60] * 40]
    copies = [*map(str.upper, texts[:20]), *(mistyped(texts[row]) for row in originals[20:])]
    result = audit(texts + copies, labels + [labels[row] for row in originals], encoder=encoder)
    found = joined(result, ((row, count + at) for at, row in enumerate(originals)))
    yield Line("Duplicates", "case, a typo, a burst of 40", found, near_matches(untouched))

    rows = [row for row in range(count) if row not in group_of(untouched)][:20]
    opened = [_NOTICE + text if row in rows else text for row, text in enumerate(texts)]
    groups = group_of(audit(opened, labels, encoder=encoder))
    yield Line("Duplicates", "a shared opening", "", share(row in groups for row in rows))
    yield Line("Outliers", "nothing", "", outliers(untouched))
    if encoder is not None:
        return
    hits = []
    for start in _SCRIPTS.values():
        letters = {ord("a") + number: start + number for number in range(26)}
        foreign = [text.lower().translate(letters) for text in texts[:30]]
        hits.append(warns(audit(foreign + texts[30:210], labels[:210]), "unreadable_text"))
    planted = f"a seventh in {', '.join(_SCRIPTS)} letters"
    yield Line(
        "`unreadable_text`", planted, share(hits), share([warns(untouched, "unreadable_text")])
    )


def in_vectors(sample: Sample) -> Iterator[Line]:
    x, labels = sample
    rng = np.random.default_rng(0)
    count, untouched = len(x), audit(*sample)
    originals = [*range(50), *[50] * 40, *[51] * 500]
    noise = np.where(np.arange(len(originals)) < 50, 0.1, 0.02)[:, None] * x.std(axis=0)
    copies = x[originals] + noise * rng.normal(size=noise.shape)
    result = audit(np.vstack([x, copies]), labels + [labels[row] for row in originals])
    found = joined(result, ((row, count + at) for at, row in enumerate(originals)))
    yield Line("Duplicates", "50 pairs, bursts of 40 and 500", found, near_matches(untouched))

    strays = np.vstack([0 * x[:5], 10 * x[5:10], rng.permuted(x[10:15], axis=1)])
    named = reasons(audit(np.vstack([strays, x[len(strays) :]]), labels))
    found = share(row in named for row in range(len(strays)))
    yield Line("Outliers", "zeros, other units, shuffled features", found, outliers(untouched))

    leaking = np.column_stack([x, pd.factorize(pd.Series(labels))[0]])
    found = share([warns(audit(leaking, labels), "leak")])
    yield Line("`leak`", "a code", found, share([warns(untouched, "leak")]))


def in_records(sample: Sample) -> Iterator[Line]:
    table, labels = sample
    rng = np.random.default_rng(0)
    count, untouched = len(table), audit(*sample)
    copies = table.head(30).copy()
    for row in range(len(copies)):
        column = int(rng.integers(table.shape[1]))
        copies.iat[row, column] = table.iat[int(rng.integers(count)), column]
    result = audit(pd.concat([table, copies]), labels + labels[: len(copies)])
    found = joined(result, ((row, count + row) for row in range(len(copies))))
    yield Line("Duplicates", "one cell changed", found, near_matches(untouched))

    numbers = table.select_dtypes("number").columns
    strays = table.head(6).assign(
        **{name: table[name] * ([0] * 3 + [100] * (count - 3)) for name in numbers}
    )
    strays.loc[:2, table.columns.difference(numbers)] = None
    named = reasons(audit(pd.concat([strays, table[len(strays) :]]), labels))
    found = share(row in named for row in range(len(strays)))
    yield Line("Outliers", "zeros, other units", found, outliers(untouched))

    codes, classes = pd.factorize(pd.Series(labels))
    codes = np.where(rng.random(count) < 0.1, (codes + 1) % len(classes), codes)
    ranks = np.argsort(np.argsort(codes, kind="stable"))
    leaks: list[Any] = [
        codes,
        [f"queue {code}{'abc'[row % 3]}" for row, code in enumerate(codes)],
        pd.Timestamp("2020-01-01") + pd.to_timedelta(ranks, "h"),
        codes + rng.normal(0, 0.05, count),
    ]
    found = share(warns(audit(table.assign(extra=leak), codes.tolist()), "leak") for leak in leaks)
    planted = "a code, a recoding, a time, a score"
    yield Line("`leak`", planted, found, share([warns(untouched, "leak")]))
