import numpy as np

import anne
from anne.auditing.estimation import constants


def test_with_several_draws_of_the_folds_the_order_of_the_rows_matters_less(monkeypatch):
    random = np.random.default_rng(0)
    truth = np.arange(400) % 4
    features = 0.4 * random.normal(size=(4, 40))[truth] + random.normal(size=(400, 40))
    given = np.where(random.random(400) < 0.25, random.integers(4, size=400), truth)

    def sway(draws):
        monkeypatch.setattr(constants, "MOST_DRAWS", draws)
        forward, backward = (
            anne.find_label_errors(features[::step], given[::step])["error_probability"].to_numpy()
            for step in (1, -1)
        )
        assert forward[given != truth].mean() > 3 * forward[given == truth].mean()
        return np.abs(forward - backward[::-1]).mean()

    assert sway(5) < 0.75 * sway(1)
