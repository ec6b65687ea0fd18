"""Particle beliefs approach the exact ones, and never run out."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from toys import Tiger, WeighedTiger, toy_tiger

from plansweep import InputError
from plansweep.problems.pomdp import tiger
from plansweep.problems.simulators import Simulator, integer, light_dark, rock_sample
from plansweep.problems.simulators.draws import new_stream
from plansweep.solvers.online import Random, run_trial, world_of
from plansweep.solvers.pomdp import BayesFilter


def filtered(simulator, history, particles):
    belief = world_of(simulator, particles=particles).new_belief(new_stream(1))
    belief.begin(None)
    for action, observation in history:
        belief.update(action, observation)
    return belief.current


@pytest.mark.parametrize("dynamics", [Tiger(), WeighedTiger()])
def test_they_approach_the_tables_belief(dynamics):
    history, bayes = [(0, 0), (1, 1), (0, 1), (0, 0), (0, 1)], BayesFilter(tiger())
    exact = bayes.start()
    for action, observation in history:
        exact = bayes.update(exact, action, observation)
    states, weights = filtered(toy_tiger(dynamics), history, 4000)
    assert weights @ states == pytest.approx(exact[1], abs=0.025)


@pytest.mark.parametrize("own_filter", [True, False])
def test_rock_samples_approach_its_tables(own_filter):
    problem = replace(rock_sample(4, 4), compiled=False)
    history, bayes = [(2, 2), (7, 0), (0, 2), (7, 0), (4, 2), (5, 1)], BayesFilter(problem.table())
    exact = bayes.start()
    for action, observation in history:
        exact = bayes.update(exact, action, observation)
    states, weights = filtered(
        problem if own_filter else replace(problem, exact_filter=None), history, 2000
    )
    found = np.bincount([16 * cell + good for cell, good in states], weights, len(exact))
    assert np.abs(found - exact).sum() / 2 < 0.06


def test_light_darks_approach_a_fine_grid():
    history, y = [(2, 4.2), (2, 3.1), (0, 3.9)], np.linspace(-15, 20, 20_000)
    exact = stats.norm.pdf(y, 2, 3)
    for action, reading in history:
        y = y + action - 1
        exact *= stats.norm.pdf(reading, y, abs(y - 5) / math.sqrt(2) + 0.01)
    states, weights = filtered(replace(light_dark(), compiled=False), history, 4000)
    assert stats.wasserstein_distance(states.astype(float), y, weights, exact) < 0.08


class Needle:
    """The state is one of very many numbers, and every observation gives it away."""

    def __init__(self, haystack):
        self.haystack = haystack

    def start(self, stream):
        return integer(stream, self.haystack)

    def step(self, state, action, stream):
        return state, 0.0, False, state


def test_a_belief_that_lost_the_truth_finds_it_again():
    assert set(filtered(Simulator(Needle(20), actions=1), [(0, 7)] * 3, 5).states) == {7}


def test_an_episode_goes_on_where_no_particle_ever_fits():
    world = world_of(Simulator(Needle(10**12), actions=2), particles=3)
    episodes = run_trial(world, Random(), seed=0, max_steps=6).episodes
    assert episodes[["steps", "recoveries"]].tolist() == [(6, 6)]


def test_bad_likelihoods_are_refused():
    class Negative(Tiger):
        def likelihood(self, side, action, heard):
            return -1.0

    class Blurred(Tiger):
        def step(self, side, action, stream):
            return side, 0.0, False, 0.5

    with pytest.raises(InputError, match="likelihood must give"):
        filtered(toy_tiger(Negative()), [(0, 0)], 5)
    with pytest.raises(InputError, match="continuous, so it needs a method likelihood"):
        toy_tiger(Blurred())
