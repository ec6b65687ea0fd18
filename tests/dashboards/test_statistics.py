"""The statistics against SciPy and worked examples, and their coverage by simulation."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from plansweep import InputError
from plansweep.dashboards import stats
from plansweep.sweeps.results.stats import wilson

SIMULATIONS = 1000


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for _, low, high in intervals])


@pytest.mark.parametrize("seeds", [2, 5, 40])
def test_the_mean_has_students_interval(seeds):
    scores = np.random.default_rng(seeds).exponential(size=seeds)
    expected = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert stats.mean_interval(scores) == pytest.approx((scores.mean(), *expected))


@pytest.mark.parametrize("seeds", [7, 30, 401])
def test_bootstrap_is_scipys_percentile_interval_stretched(seeds):
    scores = np.random.default_rng(seeds).exponential(size=seeds)
    trimmed = (lambda x, axis=-1: scipy.stats.trim_mean(x, 0.25, axis), seeds - 2 * (seeds // 4))
    for found, (statistic, kept) in zip(
        stats.bootstrap(scores), [(np.mean, seeds), trimmed], strict=True
    ):
        plain = scipy.stats.bootstrap(
            [scores], statistic, method="percentile", rng=np.random.default_rng(0)
        ).confidence_interval
        stretch = scipy.stats.t.ppf(0.975, kept - 1) / 1.959964 * np.sqrt(kept / (kept - 1))
        centre = statistic(scores)
        assert found.estimate == pytest.approx(centre)
        expected = centre + stretch * (np.array(plain) - centre)
        assert found[1:] == pytest.approx(expected, abs=0.04 * np.ptp(expected))


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30), st.randoms())
def test_bootstrap_ignores_order_and_holds_its_estimate(scores, random):
    found = stats.bootstrap(scores)
    random.shuffle(scores)
    assert stats.bootstrap(scores) == found
    assert all(low <= estimate <= high for estimate, low, high in found)


def test_one_seed_gets_no_interval():
    alone = stats.paired([3], [4])
    intervals = [
        *stats.bootstrap([3]),
        stats.mean_interval([3]),
        stats.rate_interval([1], 500),
        *alone[1:3],
    ]
    assert [interval.estimate for interval in intervals] == [3, 3, 3, 1, -1, 1]
    assert np.isnan([interval[1:] for interval in intervals]).all()
    assert np.isnan(alone.p)


@pytest.mark.parametrize(("goals", "seeds"), [(0, 10), (10, 10), (1, 2), (81, 263)])
def test_one_episode_a_seed_gives_the_plain_wilson_interval(goals, seeds):
    expected = scipy.stats.binomtest(goals, seeds).proportion_ci(method="wilson")
    assert stats.rate_interval(np.arange(seeds) < goals) == pytest.approx(
        (goals / seeds, *expected)
    )


def test_episodes_that_repeat_their_seeds_outcome_add_no_certainty():
    outcomes = [1, 1, 1, 0, 1, 0, 1, 1]
    assert stats.rate_interval(outcomes, episodes=500) == stats.rate_interval(outcomes)


@pytest.mark.parametrize("seeds", [2, 9, 100])
def test_paired_is_scipys_paired_t_test(seeds):
    rng = np.random.default_rng(seeds)
    first = rng.normal(size=seeds) * 10
    second = first + rng.normal(0.3, size=seeds)
    found, expected = stats.paired(first, second), scipy.stats.ttest_rel(first, second)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.difference[1:] == pytest.approx(expected.confidence_interval())
    wins = scipy.stats.binomtest(int((first < second).sum()), seeds)
    assert found.wins == pytest.approx((wins.statistic, *wins.proportion_ci(method="wilson")))


def test_ties_count_half_and_equal_differences_prove_no_more_than_their_signs():
    assert stats.paired([1, 2, 3, 4], [1, 1, 1, 5], lower_is_better=False).wins[0] == 0.625
    assert stats.paired([0.1 + 0.2] * 9, [0.3] * 9).p == 1
    assert stats.paired([1] * 5, [0] * 5).p == pytest.approx(scipy.stats.binomtest(5, 5).pvalue)


def test_the_probability_of_improvement_is_not_the_share_of_seeds_won():
    found = stats.paired(np.arange(10), np.arange(10) + 0.5)
    assert (found.wins.estimate, found.improvement.estimate) == pytest.approx((1, 0.55))
    assert stats.paired([0.1 + 0.2] * 3, [0.3] * 3).improvement.estimate == 0.5


@pytest.mark.parametrize(("seeds", "seed_effect"), [(5, 0), (10, 3), (30, 0), (30, 3)])
def test_the_probability_of_improvement_is_covered_however_much_seeds_matter(seeds, seed_effect):
    rng = np.random.default_rng(seeds)
    shared = seed_effect * rng.normal(size=(300, 1, seeds))
    scores = shared + rng.normal([[0], [1]], size=(300, 2, seeds))
    truth = scipy.stats.norm.cdf(1 / np.sqrt(2 + 2 * seed_effect**2))
    assert coverage([stats.paired(*own).improvement for own in scores], truth) >= 0.92


def test_holm_on_a_worked_example():
    # In order: 4 × 0.005, 3 × 0.01, 2 × 0.03, and 0.04 raised to the one before.
    assert stats.holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert stats.holm([0.01, 0.3], family=6) == pytest.approx([0.06, 1])
    assert stats.holm([np.nan, 0.01]) == pytest.approx([np.nan, 0.02], nan_ok=True)


def test_a_profile_on_a_worked_example():
    found = stats.profile([[1, 3], [2, 3], [4, 5]], [0, 2, 3, 5])
    assert found.estimate == pytest.approx([0, 2 / 6, 4 / 6, 1])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12))
def test_the_pareto_front_against_every_pair(points):
    beaten = [any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points) for p in points]
    front = stats.pareto_front(*zip(*points, strict=True))
    assert sorted(front) == [index for index, lost in enumerate(beaten) if not lost]


@pytest.mark.parametrize(
    "call",
    [
        lambda: stats.bootstrap([]),
        lambda: stats.paired([1, 2], [1]),
        lambda: stats.rate_interval([3]),
    ],
)
def test_bad_samples_are_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize("seeds", [3, 5, 10, 30])
def test_bootstrap_covers_a_normal_mean_even_with_few_seeds(seeds):
    samples = np.random.default_rng(seeds).normal(size=(SIMULATIONS, seeds))
    means, iqms = zip(*map(stats.bootstrap, samples), strict=True)
    assert 0.93 <= coverage(means, 0) <= 0.97
    assert 0.93 <= coverage(iqms, 0) <= 0.995


def test_bootstrap_nearly_covers_a_skewed_mean():
    samples = np.random.default_rng(0).exponential(size=(SIMULATIONS, 30))
    means, iqms = zip(*map(stats.bootstrap, samples), strict=True)
    middle = scipy.stats.expon.expect(lb=np.log(4 / 3), ub=np.log(4), conditional=True)
    assert coverage(means, 1) >= 0.915
    assert coverage(iqms, middle) >= 0.93


@pytest.mark.parametrize("seeds", [5, 30])
def test_rates_are_covered_where_pooling_episodes_fails(seeds):
    rng = np.random.default_rng(seeds)
    rates = rng.binomial(200, rng.beta(8, 2, size=(SIMULATIONS, seeds))) / 200
    assert 0.93 <= coverage([stats.rate_interval(own, 200) for own in rates], 0.8) <= 0.98
    assert coverage([wilson(own.mean(), 200 * seeds) for own in rates], 0.8) < 0.5


def test_paired_intervals_cover_and_holm_holds_the_familys_error():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(SIMULATIONS, 1, 10)) * 20 + rng.normal(size=(SIMULATIONS, 4, 10))
    pairs = [[stats.paired(s[a], s[b]) for a in range(4) for b in range(a)] for s in scores]
    assert 0.93 <= coverage([own[0].difference for own in pairs], 0) <= 0.97
    assert coverage([own[0].improvement for own in pairs], 0.5) >= 0.93
    p = np.array([[pair.p for pair in own] for own in pairs])
    assert (p.min(axis=1) < 0.05).mean() > 0.15
    assert np.mean([stats.holm(own).min() < 0.05 for own in p]) <= 0.06
