import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score

from anne import find_label_errors
from anne.auditing.label_errors import estimate_label_errors
from anne.noise.decisions import review_threshold
from tests.noise.samples import blobs, scramble, two_clouds

pytestmark = pytest.mark.filterwarnings("ignore::anne.noise.caveats.LabelErrorWarning")


def test_finds_and_corrects_random_mistakes_in_digits():
    features, truth = load_digits(return_X_y=True)
    given = scramble(truth, 0.2)
    found = find_label_errors(features, given)
    assert list(found)[:4] == ["given_label", "suggested_label", "error_probability", "is_error"]
    assert list(found)[4:6] == ["needs_review", "alternative_label"]
    assert found["needs_review"][found["is_error"]].all()
    assert (found["alternative_label"] != given).all()
    assert found["given_label"].tolist() == given.tolist()
    assert found["is_error"].equals(found["error_probability"] > 0.5)
    assert found["is_error"].equals(found["suggested_label"] != given)
    assert f1_score(given != truth, found["is_error"]) > 0.96
    assert (found["suggested_label"] == truth).mean() > 0.98


@pytest.mark.parametrize("rate", [0, 0.1, 0.3])
def test_matches_bayes_rule_on_overlapping_classes(rate):
    features, truth, exact = blobs(3000, apart=0.5)
    assert (exact.argmax(axis=1) != truth).mean() > 0.1
    given = scramble(truth, rate)
    own = exact[np.arange(len(given)), given]
    expected = 1 - own * (1 - rate) / (own * (1 - rate) + (1 - own) * rate / 3)
    error = find_label_errors(features, given)["error_probability"]
    assert np.abs(error - expected).mean() < 0.04


@pytest.mark.parametrize("classes", [5, 40])
def test_a_class_often_mistaken_for_one_other_is_not_learned_as_truth(classes):
    features, truth, _ = blobs(classes * 40, classes)
    flipped = np.random.default_rng(1).random(len(truth)) < 0.3
    found = find_label_errors(features, (truth + flipped) % classes)
    assert f1_score(flipped, found["is_error"]) > 0.95


def test_counts_the_mistakes_that_are_made_on_hard_samples():
    features, truth, exact = blobs(4000, apart=0.9)
    odds = exact**0.25 * np.where(np.arange(4) == truth[:, None], 1, 0.7)
    given = (np.log(odds) + np.random.default_rng(1).gumbel(size=odds.shape)).argmax(axis=1)
    found = find_label_errors(features, given)
    assert found["error_probability"].mean() == pytest.approx((given != truth).mean(), abs=0.03)
    assert f1_score(given != truth, found["is_error"]) > 0.9


@pytest.mark.parametrize(("rows", "wrong"), [(30, 1), (45, 2), (90, 1), (90, 0)])
def test_a_handful_of_mistakes_among_few_rows_is_flagged(rows, wrong):
    for seed in range(3):
        features, truth, _ = blobs(rows, 3, apart=1, width=64, seed=seed)
        given = (truth + (np.arange(rows) < wrong)) % 3
        assert find_label_errors(features, given)["suggested_label"].tolist() == truth.tolist()


def test_a_thousand_small_classes():
    features, truth, _ = blobs(6000, 1000, width=32)
    given = scramble(truth, 0.1)
    found = find_label_errors(features, given)
    assert f1_score(given != truth, found["is_error"]) > 0.95
    assert (found["suggested_label"] == truth).mean() > 0.98


def test_a_rare_class_is_doubted_only_inside_another():
    features, truth, _ = blobs()
    rng = np.random.default_rng(1)
    lone, pair = 2 * rng.normal(size=(2, 16))
    extra = [lone, pair + rng.normal(size=16), pair + rng.normal(size=16)]
    extra.append(features[truth == 2].mean(axis=0))
    labels = [*map(str, scramble(truth, 0.2)), "lone", "pair", "pair", "typo"]
    found = find_label_errors(np.vstack([features, extra]), labels)
    assert found["suggested_label"].tolist()[-4:] == ["lone", "pair", "pair", "2"]


@pytest.mark.parametrize("copies", [3, 60])
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_copies_do_not_vouch_for_each_other(copies, jitter):
    features, truth, _ = blobs(400, width=64, apart=0.7)
    repeated = np.repeat(features[:5], copies, axis=0)
    repeated += jitter * np.random.default_rng(1).normal(size=repeated.shape)
    given = np.r_[scramble(truth[5:], 0.1), np.repeat((truth[:5] + 1) % 4, copies)]
    found = find_label_errors(np.vstack([features[5:], repeated]), given)
    assert found["suggested_label"].tolist()[395:] == np.repeat(truth[:5], copies).tolist()


def test_repeating_every_row_changes_no_verdict():
    features, truth, _ = blobs(200)
    given = scramble(truth, 0.2)
    found = find_label_errors(np.tile(features, (40, 1)), np.tile(given, 40))
    assert found["is_error"].tolist() == np.tile(given != truth, 40).tolist()


@pytest.mark.parametrize(("classes", "rate"), [(2, 0.35), (2, 0.4), (10, 0.6), (10, 0.7)])
def test_separate_classes_give_the_rate_however_many_labels_are_wrong(classes, rate):
    features, truth, _ = blobs(2000, classes, apart=1, width=48)
    given = scramble(truth, rate)
    found = find_label_errors(features, given)
    assert found["error_probability"].mean() == pytest.approx((given != truth).mean(), abs=0.03)
    assert f1_score(given != truth, found["is_error"]) > 0.95


def test_a_small_class_is_found_under_more_wrong_labels_than_it_has_rows():
    features, truth = two_clouds(2000, 48, apart=8, share=0.05)
    given = scramble(truth, 0.2)
    assert f1_score(given != truth, find_label_errors(features, given)["is_error"]) > 0.95


@pytest.mark.parametrize(
    ("width", "apart", "share"),
    [(8, 2, 0.5), (16, 1, 0.5), (2, 1.5, 0.3), (40, 0.6, 0.2), (8, 1, 0.2), (40, 3, 0.02)],
)
def test_clean_classes_that_overlap_are_not_condemned(width, apart, share):
    for seed in range(2):
        features, truth = two_clouds(1500, width, apart, share, seed)
        assert find_label_errors(features, truth)["is_error"].mean() < 0.01


def test_clean_separate_classes_need_no_review():
    features, truth, _ = blobs(1000, apart=1)
    assert find_label_errors(features, truth)["needs_review"].mean() < 0.01


def test_review_goes_deeper_where_the_noise_is_not_identifiable_or_rows_are_few():
    def length(rows, independent):
        error = np.r_[np.full(rows // 20, 0.9), np.linspace(0.01, 0, rows - rows // 20)]
        return (error > review_threshold(error, 0.15, independent)).mean()

    assert length(2000, independent=0.15) == 0.05
    assert 0.15 <= length(2000, independent=0) < 0.25
    assert 0.1 < length(200, independent=0.15) < 0.15


def test_a_strong_pattern_is_unlearned_whatever_the_folds():
    features, truth = load_digits(return_X_y=True)
    for seed in range(2):
        flipped = np.random.default_rng(seed).random(len(truth)) < 0.38
        found = find_label_errors(features, (truth + flipped) % 10)
        # Rounding moves this by 0.04. Where the pattern is taken as the truth, it is near 0.
        assert f1_score(flipped, found["is_error"]) > 0.85


def test_random_mistakes_are_counted_on_overlapping_classes_of_unequal_size():
    features, truth = two_clouds(5000, 8, apart=2.2, share=0.25)
    found = find_label_errors(features, scramble(truth, 0.2))
    assert found["error_probability"].mean() == pytest.approx(0.2, abs=0.04)


def test_a_curved_boundary_is_not_blamed_on_the_labeller():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=1500)
    centres = 0.9 * rng.normal(size=(3, 6, 48))
    features = centres[truth, rng.integers(6, size=1500)] + rng.standard_t(4, (1500, 48))
    given = scramble(truth, 0.2)
    found = find_label_errors(features, given)
    assert found["error_probability"].mean() == pytest.approx((given != truth).mean(), abs=0.02)


def test_mistakes_that_look_like_overlap_are_reviewed_but_not_claimed():
    """The labeller is unsure near the true boundary, and never slips far from it."""
    features, _ = two_clouds(2000, 8, apart=0)
    truth = features[:, 0] > 0
    given = features[:, 0] + 0.5 * np.random.default_rng(1).normal(size=2000) > 0
    found = estimate_label_errors(features, given)
    assert f1_score(given != truth, found.frame["needs_review"]) > 0.8
    assert found.estimate.is_ambiguous and found.estimate.min_error_rate == 0


def test_rings():
    rng = np.random.default_rng(0)
    truth, angle = np.arange(900) % 2, rng.uniform(0, 2 * np.pi, 900)
    radius = 1 + truth + 0.1 * rng.normal(size=900)
    given = scramble(truth, 0.15)
    found = find_label_errors(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], given)
    assert f1_score(given != truth, found["is_error"]) > 0.95


def test_equal_records_vouch_for_each_other_even_when_sorted_by_label(monkeypatch):
    monkeypatch.setattr("anne.noise.constants.MOST_DRAWS", 5)  # as outside the tests
    table = np.random.default_rng(0).integers(2, size=(800, 4))
    truth = table[:, 0] ^ table[:, 1]
    given = scramble(truth, 0.1)
    order = np.argsort(given)
    found = estimate_label_errors(table[order], given[order], records=True)
    assert found.frame["suggested_label"].tolist() == truth[order].tolist()


def test_a_table_of_mixed_columns_with_gaps():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 6)), columns=list("uvwxyz"))
    table["region"] = rng.choice(["north", "south", None], 900)
    table.loc[::7, "z"] = np.nan
    truth = ((table["u"] > 0.3) ^ (table["region"] == "north")).to_numpy(int)
    given = scramble(truth, 0.1)
    assert f1_score(given != truth, find_label_errors(table, given)["is_error"]) > 0.9


def test_rows_of_zeros_are_not_called_mislabelled():
    features, truth, _ = blobs(width=48)
    features[:30] = 0
    given = scramble(truth, 0.2)
    found = find_label_errors(features, given)
    assert not found["needs_review"][:30].any()
    assert found["error_probability"][:30].eq(0).all()
    assert found["suggested_label"][30:].tolist() == truth[30:].tolist()
