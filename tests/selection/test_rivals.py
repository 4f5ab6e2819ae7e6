"""The selectors that ANNE is compared with, and the rules that `auto` adds to them all."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans

import anne
from anne.selection.kmeans import kmeans
from tests.helpers import SELECTING_METHODS
from tests.selection.test_mixture import reference as mixture_posterior
from tests.selection.test_select import scene, vote


def unit_rows(features):
    return features.astype(float) / np.linalg.norm(features, axis=1, keepdims=True)


def by_neighbours(unit, labels, confidence, members, pool, kmins):
    verdicts = []
    for row in np.flatnonzero(members):
        others = pool & (np.arange(len(labels)) != row)
        kmin = kmins[int(confidence[row] < confidence[members].mean())]
        verdicts.append(vote(unit[others] @ unit[row], labels[others], labels[row], kmin, None, 1))
    return verdicts


def by_direction(unit, labels, members, pool):
    clean = np.zeros(len(labels), bool)
    for label in range(4):
        fitted = pool & (labels == label)
        score = (unit[fitted] @ np.linalg.svd(unit[fitted])[2][0]) ** 2
        clean[fitted] = mixture_posterior(score) > 0.1
    return clean[members]


@pytest.mark.parametrize(
    ("method", "high_rule", "low_rule"),
    [
        ("anne", "fine", "fine"),
        ("anne", "aknn", "aknn"),
        ("anne", "aknn", "fine"),
        ("aknn", "aknn", "aknn"),
        ("fine", "fine", "fine"),
    ],
)
def test_either_rule_may_judge_either_set_or_both_as_one(method, high_rule, low_rule):
    features, given, probs, _ = scene()
    rules = {"high_rule": high_rule, "low_rule": low_rule} if method == "anne" else {}
    selection = anne.select(features, given, probs, method, variant="paper", **rules)

    unit, confidence, high = unit_rows(features), probs.max(1), selection.high_confidence
    labels = np.where(confidence > 0.9, probs.argmax(1), given)
    np.testing.assert_array_equal(selection.labels, labels)
    for members, rule, kmins in ((high, high_rule, (5, 20)), (~high, low_rule, (40, 80))):
        pool = members | (method != "anne")
        if rule == "fine":
            expected = by_direction(unit, labels, members, pool)
        else:
            expected = by_neighbours(unit, labels, confidence, members, pool, kmins)
        np.testing.assert_array_equal(selection.clean[members], expected)


def test_confidences_meet_their_thresholds_unrounded():
    # float32's 0.7 is under 0.7, its 0.6995 is over 0.699, and its 0.8 is over 0.8.
    confidence = np.array([0.6995, 0.7, 0.8, 0.8], np.float32)
    probs = np.stack([confidence, 1 - confidence], axis=1)
    selection = anne.select(np.eye(4), [1] * 4, probs, variant="paper", gamma_r=0.8)
    assert selection.threshold == pytest.approx(0.7)
    assert selection.high_confidence.tolist() == [False, False, True, True]
    assert selection.relabelled.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("method", "options"), [("small-loss", {}), ("rankmatch", {"confidence_voting": False})]
)
def test_small_loss_keeps_the_lower_of_two_gaussians(method, options):
    features, given, probs, _ = scene()
    relabel = (probs.max(1) > 0.9) & (method == "small-loss")
    labels = np.where(relabel, probs.argmax(1), given)
    loss = -np.log(probs[np.arange(len(labels)), labels].astype(float))
    selection = anne.select(features, given, probs, method, variant="paper", **options)
    np.testing.assert_array_equal(selection.labels, labels)
    np.testing.assert_array_equal(selection.clean, mixture_posterior(loss) < 0.5)


def test_small_loss_takes_a_probability_of_zero():
    given = np.array([0] * 8 + [1] * 2)
    selection = anne.select(np.eye(10), given, np.eye(2)[[0] * 10], "small-loss", gamma_r=1)
    np.testing.assert_array_equal(selection.clean, given == 0)


def confident_rows(probs, least, above):
    return [
        sorted({*np.argsort(-column)[:least], *np.flatnonzero(column > above)})
        for column in probs.T
    ]


@pytest.mark.parametrize(("least", "above"), [(25, 0.95), (25, 0.6), (100, 0.95)])
def test_one_prototype_is_the_mean_of_the_confident_samples(least, above):
    features, given, probs, _ = scene()
    unit = unit_rows(features)
    means = np.array([unit[rows].mean(0) for rows in confident_rows(probs, least, above)])
    options = {"prototypes": 1, "confident_share": least / 125, "confident_above": above}
    selection = anne.select(features, given, probs, "rankmatch", variant="paper", **options)
    np.testing.assert_array_equal(selection.clean, (unit @ unit_rows(means).T).argmax(1) == given)
    np.testing.assert_array_equal(selection.labels, given)


def test_the_nearest_prototypes_vote_and_a_tie_goes_to_the_label():
    # Five confident samples and room for eight prototypes: each sample is one.
    features, given, probs, _ = scene()
    unit = unit_rows(features)
    prototypes = unit[np.concatenate(confident_rows(probs, 5, 1))]
    tally = np.eye(4)[np.argsort(-unit @ prototypes.T)[:, :8] // 5].sum(1)
    options = {"prototypes": 8, "confident_share": 5 / 125, "confident_above": 1}
    selection = anne.select(features, given, probs, "rankmatch", variant="paper", **options)
    expected = tally[np.arange(len(given)), given] == tally.max(1)
    assert (expected & (tally.argmax(1) != given)).any()
    np.testing.assert_array_equal(selection.clean, expected)
    assert (selection.k == 8).all()


def test_kmeans_finds_the_centres_that_scikit_learn_does():
    random = np.random.default_rng(0)
    points = 20 * np.eye(5)[random.integers(5, size=200)] + 0.3 * random.normal(size=(200, 5))
    ours = kmeans(torch.tensor(points), 5, random).numpy()
    theirs = KMeans(5, random_state=0).fit(points).cluster_centers_
    np.testing.assert_allclose(ours[ours.argmax(0)], theirs[theirs.argmax(0)], atol=1e-9)


def test_kmeans_gives_no_more_centres_than_distinct_points():
    assert len(kmeans(torch.eye(2).repeat(5, 1), 4, np.random.default_rng(0))) == 2


def test_the_seed_alone_decides_the_prototypes():
    features, given, probs, _ = scene()
    first, again, other = (
        anne.select(features, given, probs, "rankmatch", variant="paper", seed=seed).clean
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


# DivideMix is a baseline, and has none of the rules of `auto` that keep a small class.
@pytest.mark.parametrize("method", [name for name in SELECTING_METHODS if name != "dividemix"])
def test_a_class_of_twenty_survives_beside_large_ones(method):
    # The network has not learnt class 2: it takes it for class 0, which lies next to it.
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [1000, 1000, 20])
    features = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 0.6]])[truth]
    features += 0.05 * random.normal(size=features.shape)
    given = np.where(random.random(2020) < 0.2, random.integers(3, size=2020), truth)
    probs = np.array([[0.94, 0.04, 0.02], [0.04, 0.94, 0.02], [0.92, 0.03, 0.05]])[truth]

    def kept(**options):
        selection = anne.select(features, given, probs, method, **options)
        return selection.clean & (selection.labels == 2)

    assert kept()[(truth == 2) & (given == 2)].all()
    assert kept()[truth != 2].mean() < 0.01
    if method != "rankmatch":  # which does not relabel
        assert not kept(variant="released").any()


@pytest.mark.parametrize("method", SELECTING_METHODS)
class TestEverySelector:
    @pytest.mark.parametrize("variant", ["auto", "paper"])
    def test_one_sample_and_zero_vectors_are_judged(self, method, variant):
        assert anne.select([[1.0]], [1], [[0.4, 0.6]], method, variant=variant).clean.all()
        blank = anne.select(np.zeros((6, 3)), [0] * 6, np.ones((6, 1)), method, variant=variant)
        assert blank.clean.all()
