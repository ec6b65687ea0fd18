"""The simulator contract, its draws, and the domains against their tables and their rules."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plansweep import InputError
from plansweep.problems.simulators import Simulator, draws, light_dark, rock_sample
from plansweep.problems.splitmix import words


@given(st.integers(0, 2**64 - 1))
def test_pythons_words_are_splitmix(seed):
    stream = draws.new_stream(seed)
    assert [draws.word(stream) for _ in range(3)] == words(seed, 3).tolist()


def test_rock_sample_agrees_in_distribution_with_its_table():
    simulator, stream = rock_sample(4, 4), draws.new_stream(0)
    rules, table = simulator.dynamics, simulator.table()
    moves, sensor = table.mdp.transitions.toarray(), table.sensor.toarray()
    surprise, variance = 0.0, 0.0
    for number, action in np.ndindex(256, 9):
        state, reward, ended, seen = rules.step(divmod(number, 16), action, stream)
        assert reward == table.mdp.rewards[number, action]
        assert table.mdp.endings[number, action].tolist() == [ended == 1, ended == 2]
        assert rules.legal(divmod(number, 16), action) == (reward != -100)
        if not ended:
            reached = state[0] * 16 + state[1]
            chances = sensor[reached * 9 + action]
            assert moves[number * 9 + action, reached] == 1
            assert [rules.likelihood(state, action, o) for o in range(3)] == pytest.approx(chances)
            assert chances[seen] > 0
            surprise += (seen == chances.argmax()) - chances.max()
            variance += chances.max() * (1 - chances.max())
    assert abs(surprise) < 3 * variance**0.5
    starts = Counter(rules.start(stream) for _ in range(1600))
    assert {16 * cell + good for cell, good in starts} == set(np.flatnonzero(table.mdp.start))
    assert stats.chisquare(list(starts.values())).pvalue > 0.01


def test_rock_samples_published_layout():
    rules = rock_sample(7, 8).dynamics
    assert rules.position((rules.first_cell, 0)) == (0, 3)
    assert rules.position((rules.rock_cell[3], 0)) == (6, 3)
    assert rules.accuracy[rules.first_cell, 3] == pytest.approx((1 + 2 ** (-6 / 20)) / 2)
    assert len(set(rock_sample(15, 15).dynamics.rock_cell)) == 15
    with pytest.raises(InputError, match="Use an online planner"):
        rock_sample(15, 15).table()


def test_light_dark_follows_its_rules():
    rules, stream = light_dark().dynamics, draws.new_stream(1)
    starts = [rules.start(stream) for _ in range(2000)]
    readings = [rules.step(2.0, 0, stream)[3] for _ in range(2000)]
    sigma = 4 / 2**0.5 + 0.01
    assert stats.kstest(starts, stats.norm(2, 3).cdf).pvalue > 0.01
    assert stats.kstest(readings, stats.norm(1, sigma).cdf).pvalue > 0.01
    assert rules.likelihood(1.0, 0, 2.5) == pytest.approx(stats.norm.pdf(2.5, 1, sigma))
    assert [rules.step(y, 1, stream)[1] for y in (-1.0, -0.9, 0.9, 1.0)] == [-10, 10, 10, -10]


class Forgetful:
    def start(self, stream):
        return 0

    def step(self, state, action, stream):
        return state, 0.0


@pytest.mark.parametrize(
    ("dynamics", "message"),
    [(Forgetful, "not its class"), (3, "needs a method start"), (Forgetful(), "must return")],
)
def test_what_is_no_simulator_is_refused(dynamics, message):
    with pytest.raises(InputError, match=message):
        Simulator(dynamics, actions=2)
