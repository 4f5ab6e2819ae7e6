import numpy as np
import pytest

import anne

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_few_clean_rows_of_close_classes_are_seldom_condemned():
    condemned = 0
    for seed in range(8):
        random, labels = np.random.default_rng(seed), np.arange(60) % 4
        centres = 0.3 * random.normal(size=(4, 200))
        centres[3] = 0.6 * centres[2] + 0.4 * centres[3]
        found = anne.find_label_errors(centres[labels] + random.normal(size=(60, 200)), labels)
        condemned += (found["error_probability"] > 0.9).sum()
    assert condemned <= 5  # of 480


@pytest.mark.parametrize(("rows", "seed"), [(120, 0), (120, 2), (150, 1)])
def test_class_conditional_noise_in_few_rows_that_lie_far_apart_is_corrected(rows, seed):
    random, truth = np.random.default_rng(seed), np.arange(rows) % 3
    features = 4 * random.normal(size=(3, 8))[truth] + random.normal(size=(rows, 8))
    given = np.where(np.random.default_rng(5 + seed).random(rows) < 0.25, (truth + 1) % 3, truth)
    assert anne.find_label_errors(features, given)["suggested_label"].tolist() == truth.tolist()


@pytest.mark.parametrize(("rows", "wrong"), [(60, 9), (120, 15)])
def test_so_is_a_little_of_it(rows, wrong):
    random, truth = np.random.default_rng(0), np.arange(rows) % 3
    features = 4 * random.normal(size=(3, 8))[truth] + random.normal(size=(rows, 8))
    given = np.where(np.arange(rows) < wrong, (truth + 1) % 3, truth)
    assert anne.find_label_errors(features, given)["suggested_label"].tolist() == truth.tolist()
