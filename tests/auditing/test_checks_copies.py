import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import anne
import anne_core
from anne.auditing.copies.groups import group_for_folds, group_samples
from anne.auditing.copies.texts import is_retyped, normalised
from anne.auditing.samples import AuditSamples, Embedded
from anne.crossfit.space import FeatureSpace
from anne.data.loading import Sources, load_one
from tests.auditing.commands import clusters


def sets_in(leaders):
    return sorted(
        rows.tolist()
        for rows in pd.Series(leaders).groupby(leaders).indices.values()
        if len(rows) > 1
    )


def groups_of_vectors(x, given):
    space = FeatureSpace.of(x, np.arange(len(x)), False, None)
    return sets_in(group_for_folds(space, np.asarray(given), None))


def groups_of(data, vectors, test=None):
    """With the vectors that the test chooses. Those of `test` follow the data's."""

    def embedded(inputs, own):
        dataset = load_one(Sources(inputs, np.arange(len(inputs)) % 2))
        return Embedded(dataset, own.astype(np.float32), dataset.inputs.digests())

    first = embedded(data, vectors[: len(data)])
    samples = AuditSamples(first, test and embedded(test, vectors[len(data) :]))
    return sets_in(group_samples(samples, anne_core.knn(first.vectors, min(32, len(data) - 1))))


def sentences(count, words=14, seed=0):
    letters = np.random.default_rng(seed).choice(list("abcdefghilmnoprstu"), (count, words, 5))
    return [" ".join(map("".join, text)) for text in letters]


@pytest.mark.parametrize(("size", "jitter"), [(40, 0.01), (40, 0.1), (500, 0.01), (2000, 0.01)])
def test_a_burst_that_outnumbers_the_neighbours_is_one_group(size, jitter):
    truth = np.arange(300) % 4
    x = clusters(truth)
    burst = x[7] + jitter * np.random.default_rng(5).normal(size=(size, 48))
    found = groups_of_vectors(np.vstack([x, burst]), np.r_[truth, [3] * size])
    assert found == [[7, *range(300, 300 + size)]]


@pytest.mark.parametrize("times", [2, 12, 40])
def test_every_row_may_have_near_copies(times):
    truth = np.arange(60) % 4
    x = clusters(truth).repeat(times, axis=0)
    x += 0.01 * np.random.default_rng(5).normal(size=x.shape)
    assert groups_of_vectors(x, truth.repeat(times)) == np.arange(len(x)).reshape(60, -1).tolist()


@pytest.mark.parametrize(
    ("width", "classes", "spreads"),
    [
        (2, 3, [1]),
        (3, 3, [1]),
        (8, 3, [1]),
        (48, 3, [0.01]),
        (48, 200, [0.01]),
        (48, 3, [0.3, 1, 1]),
    ],
)
def test_few_dimensions_and_tight_classes_make_no_copies(width, classes, spreads):
    rng = np.random.default_rng(0)
    truth = np.arange(900) % classes
    spread = np.resize(spreads, classes)[truth, None]
    x = rng.normal(size=(classes, width))[truth] + spread * rng.normal(size=(900, width))
    given = np.where(rng.random(900) < 0.3, rng.integers(classes, size=900), truth)
    assert groups_of_vectors(x, given) == []


@pytest.mark.parametrize(
    ("other", "is_copy"),
    [
        ("THE parcel came on time,  but box 12 was wet!", True),
        ("The parcle came on time but box 12 was wet", True),
        ("he parcel came on tme but box 12 was wett", True),
        ("The parcel came on time but box 13 was wet", False),
        ("The parcel came on time but box 1.2 was wet", False),
        ("The parcel came too late and box 12 was wet", False),
    ],
)
def test_what_counts_as_a_typo(other, is_copy):
    a, b = normalised("The parcel came on time but box 12 was wet"), normalised(other)
    assert is_retyped(a, b) == is_retyped(b, a) == is_copy


@pytest.mark.parametrize("sharing", [2, 20])
@pytest.mark.parametrize("template", ["{notice} {own}", "{own} {notice}", "{own}"])
def test_texts_with_one_vector_are_copies_only_by_their_content(template, sharing):
    texts, (notice,) = sentences(80, words=24), sentences(1, words=400, seed=1)
    texts[:sharing] = [template.format(notice=notice, own=own) for own in texts[:sharing]]
    vectors = clusters(np.arange(83) % 4)
    vectors[:sharing] = vectors[0]
    texts += [texts[1][:9] + texts[1][10:], texts[50].upper()]
    assert groups_of(texts, vectors, test=["x" + texts[60]]) == [[1, 80], [50, 81], [60, 82]]


def test_a_repost_under_another_dateline_is_a_copy():
    texts, vectors = sentences(60, words=30), clusters(np.arange(61) % 4)
    vectors[60] = vectors[3] + 0.01
    assert groups_of([*texts, f"WASHINGTON, 4 May (Reuters) {texts[3]}"], vectors) == [[3, 60]]


def test_pixels_confirm_what_the_vectors_of_images_propose():
    rng = np.random.default_rng(0)
    images = [Image.fromarray(p) for p in rng.integers(250, size=(40, 16, 16), dtype=np.uint8)]
    images[1], images[3] = images[0].point(lambda v: v * 0.8), ImageOps.mirror(images[2])
    vectors = clusters(np.arange(40) % 4)
    # Fairly near, as after JPEG; near; fairly near, but another picture; near, but another.
    for row, shift in [(1, 0.35), (3, 0.01), (5, 0.35), (7, 0.01)]:
        vectors[row] = vectors[row - 1] + shift * rng.normal(size=48)
    assert groups_of(images, vectors) == [[0, 1], [2, 3]]


def test_records_are_copies_if_they_agree_beyond_chance():
    rng = np.random.default_rng(0)
    common = pd.DataFrame({name: rng.choice(["a", "b", "c"], 300) for name in "uvwxyz"})
    table = common.assign(**{name: rng.normal(size=300) for name in "pqrs"})
    burst = table.iloc[[4] * 50].assign(p=rng.normal(size=50))
    added = [table[:1].assign(u="d"), table[1:2].round(3), table[2:3].assign(p=9.5, q=9.5), burst]
    table = pd.concat([table, *added], ignore_index=True)
    found = groups_of(table, anne.embed(table, progress=False))
    assert found == [[0, 300], [1, 301], [4, *range(303, 353)]]
    common = common.drop_duplicates(ignore_index=True)
    assert groups_of(common, anne.embed(common, progress=False)) == []


def test_the_estimator_takes_the_copies_that_the_content_shows():
    truth = np.arange(150) % 3
    topics = [sentences(1, words=25, seed=c)[0].split() for c in range(3)]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(topics[c], 12)) for c in truth]
    typos = [texts[0][:at] + "z" + texts[0][at:] for at in range(40)]
    result = anne.audit(
        texts[1:] + typos, [*truth[1:], *[1] * 40], encoder="ngrams", progress=False
    )
    assert sorted(result.duplicates["id"]) == list(range(149, 189))
    burst = result.findings[149:]
    assert burst["needs_review"].all() and (burst["alternative_label"] == 0).all()
    assert burst["error_probability"].min() > 0.2  # near 0 if they vouch for each other
