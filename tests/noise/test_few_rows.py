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
