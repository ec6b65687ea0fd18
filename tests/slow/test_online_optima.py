"""Each online planner approaches a known optimum as its budget grows."""

import numpy as np
import pytest

from plansweep.problems.mdp import gymnasium_problem
from plansweep.problems.pomdp import maze, tiger
from plansweep.problems.simulators import light_dark, racetrack, rock_sample
from plansweep.problems.ssp import warehouse
from plansweep.solvers.online import Despot, Pomcp, UctOnline, run_trial, world_of
from plansweep.solvers.ssp import Evaluator


def expected_returns(world, planner, episodes):
    """Each step earns what its exact belief expects: the same mean, with less noise."""
    steps = run_trial(world, planner, seed=0, episodes=episodes, keep_beliefs=True).steps
    mdp = world.problem.mdp
    expected = (steps["belief"] * mdp.rewards.T[steps["action"]]).sum(axis=1)
    return np.bincount(steps["episode"], expected * mdp.gamma ** steps["step"])


@pytest.mark.parametrize(
    "budgets",
    [(Pomcp(sims=3), Pomcp(sims=5000)), (Despot(sims=3, scenarios=3), Despot(scenarios=2000))],
)
def test_on_tiger_they_come_to_open_a_door_just_when_the_optimum_does(budgets):
    """That is once one side has been heard twice more than the other."""

    def agreement(planner):
        steps = run_trial(tiger(), planner, seed=0, episodes=2, keep_beliefs=True).steps
        steps = steps[steps["step"] < 100]
        return np.mean((steps["action"] > 0) == (steps["belief"].max(axis=1) > 0.9))

    poor, good = map(agreement, budgets)
    assert poor < 0.85 < 0.9 < good


@pytest.mark.parametrize(("search", "budgets"), [(Pomcp, (10, 10_000)), (Despot, (1, 100))])
def test_on_rock_samples_table_they_come_near_the_optimum(search, budgets):
    """The optimum of RockSample(4,4) is 17.9245, and 40 episodes pin a mean to about ± 2."""
    world = world_of(rock_sample(4, 4), as_table=True)
    poor, good = (expected_returns(world, search(sims=sims), 40).mean() for sims in budgets)
    assert poor < good - 2
    assert good > 15


def test_default_pomcp_on_rock_samples_simulator_earns_the_optimum():
    returns = run_trial(rock_sample(4, 4), Pomcp(sims=50), seed=0, episodes=800).episodes[
        "discounted_return"
    ]
    assert returns.mean() == pytest.approx(17.9245, abs=3 * returns.std() / np.sqrt(800))


@pytest.mark.parametrize(("search", "budgets"), [(UctOnline, (1, 100, 5000)), (Despot, (1, 100))])
def test_on_a_track_their_regret_vanishes(search, budgets):
    world = world_of(racetrack())
    best = -world.bounds(200)[0]
    trials = (run_trial(world, search(sims=sims), seed=0, episodes=15) for sims in budgets)
    excess = [trial.episodes["regret"].mean() / best for trial in trials]
    assert excess == sorted(excess, reverse=True)
    assert excess[-1] < 0.01


def test_default_uct_is_within_5_percent_on_the_warehouse():
    world, best = world_of(warehouse()), Evaluator(warehouse()).optimal_cost
    episodes = run_trial(world, UctOnline(), seed=0, episodes=40).episodes
    assert -world.bounds(150)[0] == pytest.approx(best)
    assert episodes["regret"].mean() < 0.05 * best


def test_regret_has_the_mean_of_the_cost_above_the_optimum():
    world = world_of(warehouse(n=12))
    episodes = run_trial(
        world, UctOnline(sims=3, guide="none", depth=5), seed=0, episodes=150
    ).episodes
    gaps = episodes["cost"] + world.bounds(150)[0] - episodes["regret"]
    assert episodes["regret"].mean() > 10
    assert abs(gaps.mean()) < 3 * gaps.std() / np.sqrt(len(gaps))


def test_default_pomcp_goes_to_the_light_and_beats_heading_for_0():
    class Straight:
        def act(self, belief):
            mean = belief.states @ belief.weights
            return 1 if abs(mean) < 0.5 else 0 if mean > 0 else 2

    ours, straight = (
        run_trial(light_dark(), p, seed=0, episodes=200) for p in (Pomcp(), Straight())
    )
    gains = ours.episodes["discounted_return"] - straight.episodes["discounted_return"]
    assert gains.mean() > 3 * gains.std() / np.sqrt(len(gains))
    assert len(set(ours.steps["episode"][ours.steps["x"] > 3])) > 0.85 * 200


@pytest.mark.parametrize(
    "problem",
    [maze(size=11, slip=0.2, fully_observed=True), gymnasium_problem(env="FrozenLake-v1")],
)
def test_the_derived_heuristic_counts_a_prize_at_the_goal_once(problem):
    world = world_of(problem)
    episodes = run_trial(world, UctOnline(), seed=0, episodes=10, max_steps=100).episodes
    assert episodes["regret"].mean() < 0.1 * abs(world.bounds(100)[0])
