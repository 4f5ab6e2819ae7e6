import numpy as np
import pytest

from anne import find_label_errors
from anne.auditing.label_errors import estimate_label_errors
from anne.noise.caveats import LabelErrorWarning
from tests.noise.samples import blobs, scramble, two_clouds


def codes(found):
    return [caveat["code"] for caveat in found.estimate.caveats]


@pytest.mark.parametrize(
    ("rows", "width", "share"), [(2000, 32, 0.2), (300, 2, 0.1), (300, 200, 0.5)]
)
def test_features_of_noise_flag_nothing_and_say_so(rows, width, share):
    for seed in range(3):
        found = estimate_label_errors(*two_clouds(rows, width, 0, share, seed))
        assert codes(found)[0] == "no_signal"
        assert not found.frame["needs_review"].any()
        assert found.frame["error_probability"].eq(0).all()


def test_labels_out_of_step_with_the_data_are_warned_of():
    features, truth, _ = blobs()
    with pytest.warns(LabelErrorWarning, match="no_signal: .* out of step"):
        assert not find_label_errors(features, np.sort(truth))["is_error"].any()


@pytest.mark.parametrize(
    ("rows", "apart", "expected"),
    [(600, 1.5, []), (600, 0.3, ["weak_features"]), (60, 1.5, ["few_rows"])],
)
def test_each_warning_has_its_cause(rows, apart, expected):
    features, truth, _ = blobs(rows, apart=apart)
    assert codes(estimate_label_errors(features, scramble(truth, 0.1))) == expected


@pytest.mark.parametrize("classes", [4, 50])
def test_the_posterior_is_compact_and_agrees_with_the_findings(classes):
    features, truth, _ = blobs(600, classes, apart=2)
    given = scramble(truth, 0.2)
    found = estimate_label_errors(features, given)
    posterior = found.estimate.posterior

    assert found.estimate.disagreement == pytest.approx((given != truth).mean(), abs=0.02)
    assert posterior.scores.shape[1:] == (600, min(classes, 12))
    assert np.array(found.classes)[posterior.given].tolist() == given.tolist()
    np.testing.assert_allclose(posterior.probs.sum(axis=1), 1, atol=1e-5)
    right = posterior.probs[posterior.is_given]
    np.testing.assert_allclose(1 - right, found.frame["error_probability"], atol=1e-5)
