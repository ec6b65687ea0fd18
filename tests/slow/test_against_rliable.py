"""The statistics of a suite against rliable's, on the same scores."""

from unittest.mock import patch

import numpy as np
import pytest
from rliable import metrics

from plansweep.dashboards import stats

# rliable needs an `arch` that pandas 3 broke, in a decorator of a plot that neither uses here.
with patch("pandas.util._decorators.deprecate_kwarg", lambda *_, **__: lambda function: function):
    from rliable import library

SHAPES = [(5, 3), (10, 7), (33, 2)]


def scores_of(shape, seed=0):
    """Skewed, with ties, and harder on some problems than on others."""
    rng = np.random.default_rng([seed, *shape])
    return (rng.exponential(size=shape) * rng.uniform(0.5, 2, shape[1])).round(1)


@pytest.fixture(autouse=True)
def seeded():
    """rliable draws from NumPy's global stream."""
    np.random.seed(0)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_mean_and_the_iqm(shape):
    def both(table):
        return np.array([metrics.aggregate_mean(table), metrics.aggregate_iqm(table)])

    scores = scores_of(shape)
    points, limits = library.get_interval_estimates({"a": scores}, both, reps=2000)
    for found, point, own in zip(stats.aggregates(scores), points["a"], limits["a"].T, strict=True):
        assert found.estimate == pytest.approx(point)
        assert found[1:] == pytest.approx(own, abs=0.06 * np.ptp(own))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_profile_and_its_band(shape):
    scores, thresholds = scores_of(shape), np.linspace(-0.1, 3, 12)
    above, band = library.create_performance_profile({"a": scores}, thresholds, reps=2000)
    found = stats.profile(scores, thresholds)
    np.testing.assert_allclose(1 - found.estimate, above["a"], atol=1e-12)
    # A band moves in steps of one score, and either bootstrap may land a step from the other.
    np.testing.assert_allclose([1 - found.high, 1 - found.low], band["a"], atol=1.01 / scores.size)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_probability_of_improvement(shape):
    first, second = scores_of(shape), scores_of(shape, seed=1)
    expected = metrics.probability_of_improvement(first, second)
    assert stats.improvement(first, second, lower_is_better=False)[0] == pytest.approx(expected)
    assert stats.improvement(first, second)[0] == pytest.approx(1 - expected)
    alone = metrics.probability_of_improvement(first[:, :1], second[:, :1])
    found = stats.paired(first[:, 0], second[:, 0], lower_is_better=False)
    assert found.improvement.estimate == pytest.approx(alone)
