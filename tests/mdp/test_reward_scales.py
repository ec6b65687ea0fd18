"""The optimal policy does not depend on the rewards' units, or on penalties that are never paid."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP

from plansweep.problems.mdp import from_matrices, from_rows, garnet, mdp_from_ssp
from plansweep.problems.ssp import gridworld, tabularise
from plansweep.solvers.mdp import (
    FiniteHorizon,
    ModifiedPolicyIteration,
    PolicyIteration,
    ValueIteration,
    evaluate_policy,
    q_values,
)
from plansweep.solvers.ssp import Evaluator

METHODS = [ValueIteration, PolicyIteration, ModifiedPolicyIteration]
every_method = pytest.mark.parametrize("method", METHODS)


def dense(mdp):
    return mdp.transitions.toarray().reshape(*mdp.rewards.shape, -1)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(-200, 60), st.integers(3, 30), st.sampled_from(METHODS))
def test_any_unit_with_any_unpaid_penalty_and_an_avoidable_pit(seed, power, excess, method):
    plain = garnet(states=12, actions=3, successors=2, seed=seed)
    truth = DiscreteDP(plain.rewards.copy(), dense(plain), plain.gamma).solve("pi")
    unit, penalty = 10.0**power, -(10.0 ** (power + excess))
    # Action 3 pays the penalty once. Action 4 leads to state 12, which pays it for ever.
    transitions, rewards = np.zeros((13, 5, 13)), np.full((13, 5), penalty)
    transitions[:12, :3, :12], rewards[:12, :3] = dense(plain), plain.rewards * unit
    transitions[:12, 3, 0] = transitions[:12, 4, 12] = transitions[12, :, 12] = 1
    rewards[:12, 4] = 2 * unit
    mdp = from_matrices(transitions.transpose(1, 0, 2), rewards)
    solution = method().solve(mdp)
    assert solution.policy[:12].tolist() == truth.sigma.tolist()
    assert solution.values[:12] / unit == pytest.approx(truth.v, rel=3e-6)
    assert np.abs(solution.values[:12] - truth.v * unit).max() <= solution.error_bound
    assert evaluate_policy(mdp, solution.policy)[:12] / unit == pytest.approx(truth.v)
    assert FiniteHorizon(horizon=400).solve(mdp).policy[0, :12].tolist() == truth.sigma.tolist()


@every_method
def test_a_reward_so_far_away_that_it_is_worth_almost_nothing(method):
    states = np.arange(150)
    ahead = np.where(states < 149, states + 1, -1)
    columns = np.tile(states, 2), np.repeat([0, 1], 150), np.append(states, ahead), np.ones(300)
    solution = method().solve(from_rows(*columns, np.arange(300) == 299, gamma=0.7))
    assert solution.converged
    assert solution.policy.all()
    assert solution.values / 0.7 ** states[::-1] == pytest.approx(1, rel=1e-4)


@every_method
@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1e9])
@pytest.mark.parametrize("c_crash", [1e9, 1e20])
def test_total_costs_in_any_unit_beside_a_huge_price_of_crashing(method, unit, c_crash):
    moves = {"leap": {9: 0.9, -1: 0.1}, "crawl": {0: 0.5, 1: 0.5}, "walk": {0: 0.4, 1: 0.6}}
    model = tabularise(
        0,
        moves,
        lambda s, a: {to if a == "leap" else s + to: p for to, p in moves[a].items()},
        classify=lambda s: "crash" if s < 0 else "goal" if s == 9 else "ordinary",
        cost=lambda s, a, to: unit,
        c_min=unit,
        c_crash=c_crash * unit,
        c_to=1000 * unit,
    )
    solution = method().solve(mdp_from_ssp(model))
    assert solution.policy[:9].tolist() == [2] * 9
    assert solution.start_value / unit == pytest.approx(-15)


def test_the_learners_evaluation_in_tiny_units():
    model, unit = gridworld(), 1e-14
    rules = model.rules._replace(c_min=unit / 4, c_to=400 * unit, c_crash=200 * unit)
    usual = Evaluator(dataclasses.replace(model, rules=rules._replace(c_to=400.0, c_crash=200.0)))
    tiny = Evaluator(dataclasses.replace(model, cost=model.cost * unit, rules=rules))
    costs = tiny.policy_values(usual.optimal_policy) / unit
    assert costs == pytest.approx(usual.policy_values(usual.optimal_policy))


def test_a_reward_of_minus_infinity_bans_its_action_in_every_form():
    stay, never = np.eye(2), np.zeros((2, 2))
    by_transition = [stay, np.where(stay, 2, -np.inf), np.full((2, 2), -np.inf)]
    rows = [(s, a, s, 1, r) for s in (0, 1) for a, r in enumerate([1, 2, -np.inf])]
    for mdp in (
        from_matrices([stay, stay, never], [[1, 2, -np.inf]] * 2),
        from_matrices([stay] * 3, by_transition),
        from_matrices([stay, stay, never], by_transition),
        from_rows(*zip(*rows, (0, 1, 1, 0, -np.inf), strict=True)),
    ):
        assert mdp.available.tolist() == [[True, True, False]] * 2
        solution = ValueIteration(gamma=0.5).solve(mdp)
        assert q_values(mdp, solution.values, gamma=0.5)[0] == pytest.approx([3, 4, -np.inf])
