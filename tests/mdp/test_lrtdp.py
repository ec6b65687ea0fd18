"""LRTDP against the exact solvers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plansweep import InputError, UnboundedError
from plansweep.problems.mdp import from_rows, gymnasium_problem, inventory, mdp_from_ssp
from plansweep.problems.simulators import Simulator, racetrack
from plansweep.problems.ssp import warehouse
from plansweep.solvers.mdp import Lrtdp, PolicyIteration, evaluate_policy
from plansweep.solvers.tabulation import table_of


class Listed:
    """An MDP's table, as a simulator."""

    def __init__(self, mdp):
        self.mdp = mdp

    def start(self, stream):
        return 0

    def step(self, state, action, stream):
        return state, 0.0, True

    def outcomes(self, state, action):
        row = self.mdp.transitions[[state * self.mdp.n_actions + action]]
        reward, ending = self.mdp.rewards[state, action], self.mdp.endings[state, action].sum()
        moves = zip(row.data, row.indices.tolist(), strict=True)
        return [*((p, to, reward, False) for p, to in moves), (ending, state, reward, True)]


def random_mdp(seed, gamma, unit):
    """Dead ends are common. With a discount of 1, only a step that may end can pay."""
    rng = np.random.default_rng(seed)
    state, action, _ = np.indices((9, 2, 2)).reshape(3, -1)
    reached = np.where(state > 6, rng.integers(7, 9, 36), rng.integers(-2, 9, 36))
    reached[rng.integers(28)] = -1
    rewards = rng.normal(size=36) if gamma < 1 else -rng.random(36) + 5 * (reached == -1)
    chances = rng.dirichlet([4, 4], 18).ravel()
    return from_rows(state, action, reached, chances, rewards * unit, gamma=gamma)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    gamma=st.sampled_from([0, 0.9, 1, 1]),
    unit=st.sampled_from([1e-9, 1, 1e4]),
    backups=st.sampled_from([1, 30, 10**9, 10**9]),
    listed=st.booleans(),
)
def test_its_bounds_enclose_the_optimum_and_its_policy_earns_the_lower(
    seed, gamma, unit, backups, listed
):
    mdp, solver = random_mdp(seed, gamma, unit), Lrtdp(max_backups=backups, seed=seed)
    problem = mdp
    if listed:
        problem = Simulator(Listed(mdp), actions=2, gamma=gamma, value_bound=60 * unit)
    try:
        truth = PolicyIteration().solve(mdp)
    except UnboundedError:
        with pytest.raises(UnboundedError):
            Lrtdp().solve(problem)
        return
    found = solver.solve(problem)
    assert found.lower_bound <= truth.upper_bound
    assert truth.lower_bound <= found.upper_bound
    if backups > 30:
        assert found.converged
        assert found.start_value == pytest.approx(truth.start_value, rel=2e-6)
        states = found.states if listed else np.flatnonzero(found.policy >= 0)
        values, actions = (a if listed else a[states] for a in (found.values, found.policy))
        assert np.abs(values - truth.values[states]).max() <= found.error_bound + truth.error_bound
        policy = np.zeros(9, int)
        policy[states] = actions
        assert evaluate_policy(mdp, policy)[states] == pytest.approx(values, abs=1e-9 * unit)


@pytest.mark.parametrize(
    "build",
    [
        inventory,
        gymnasium_problem,
        lambda: gymnasium_problem(env="CliffWalking-v1", gamma=1),
        lambda: mdp_from_ssp(warehouse(rough=0.5, terrain_seed=1)),
        lambda: table_of(racetrack(wind=True)),
    ],
    ids=range(5),
)
def test_it_agrees_with_policy_iteration(build):
    found = Lrtdp().solve(mdp := build())
    assert found.converged
    assert found.start_value == pytest.approx(PolicyIteration().solve(mdp).start_value, abs=1e-6)


def test_the_relaxed_problem_is_exact_where_nothing_slips():
    """So one trial solves each start, with a backup on the way out and a check on the way back."""
    found = Lrtdp().solve(table_of(racetrack(slip=0)))
    assert found.iterations <= 3
    assert found.backups == 2 * found.solved_states == 2 * (found.policy >= 0).sum()


class Plane:
    """Walk on an endless grid to (12, 9). A move fails one time in five."""

    def start(self, stream):
        return 0, 0

    def step(self, state, action, stream):
        return self.outcomes(state, action)[0][1:]

    def outcomes(self, state, action):
        dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
        reached = state[0] + dx, state[1] + dy
        return [(0.8, reached, -1.0, reached == (12, 9)), (0.2, state, -1.0, False)]


class GuidedPlane(Plane):
    slack = 0.0

    def upper_bound(self, state, steps_left):
        return self.slack - 1.25 * (abs(state[0] - 12) + abs(state[1] - 9))


def test_an_endless_simulator_is_listed_only_as_far_as_it_matters(monkeypatch):
    blind = Lrtdp().solve(Simulator(Plane(), actions=4, value_bound=0))
    guided = Lrtdp().solve(Simulator(GuidedPlane(), actions=4))
    monkeypatch.setattr("plansweep.solvers.mdp.lrtdp.graphs._SURVEYED", 50)
    with pytest.warns(UserWarning, match="takes all of Plane's rewards to be costs"):
        unbounded = Lrtdp().solve(Simulator(Plane(), actions=4))
    assert [s.start_value for s in (blind, guided, unbounded)] == pytest.approx([-21 / 0.8] * 3)
    assert 10 * guided.expanded_states < blind.expanded_states < 10_000
    assert len(guided.states) == 21


def test_a_far_prize_is_not_missed_for_want_of_a_bound():
    steps = [(state, 1, state + 1, 1, -1) for state in range(40)]
    exits = [(state, 0, -1, 1, 100 * (state == 40)) for state in range(41)]
    mdp = from_rows(*zip(*steps, *exits, (40, 1, -1, 1, 0), strict=True))
    assert Lrtdp().solve(Simulator(Listed(mdp), actions=2)).start_value == pytest.approx(60)


def test_what_it_cannot_bound_is_refused():
    wrong = GuidedPlane()
    wrong.slack = -5.0
    paying = from_rows([0, 1], [0, 0], [1, -1], [1, 1], [1, 0], gamma=1)
    for problem, message in [
        (Simulator(wrong, actions=4), "worth more than value_bound or upper_bound says"),
        (gymnasium_problem(gamma=1), "a loop that costs nothing"),
        (paying, "here one pays"),
    ]:
        with pytest.raises(InputError, match=message):
            Lrtdp().solve(problem)
    resting = from_rows([0, 0, 1], [0, 1, 0], [1, -1, 1], [1, 1, 1], [-1, -5, 0], gamma=1)
    assert Lrtdp().solve(resting).start_value == -1
