"""The point-based solver, against exact and published values."""

import numpy as np
import pytest
from exact_pomdps import exact_value, random_pomdp

from plansweep import InputError
from plansweep.problems.pomdp import maze, pomdp_from_matrices, read_pomdp_file, tiger
from plansweep.solvers.pomdp import Evaluator, PointBased

from support import public_file

# SARSOP's bounds, or published ones, each widened by half of its last digit.
KNOWN = {
    "tiger_95.pomdp": (19.3713675, 19.3713685),
    "tiger_aaai.POMDP": (1.9334385, 1.9334395),
    "three_state.pomdp": (20.82595, 20.82695),
    "cheese.pomdp": (3.485245, 3.486245),
    "paint_95.pomdp": (3.293575, 3.294565),
    "4x3.pomdp": (1.889875, 1.890855),
    "heavenhell_1.pomdp": (13.85855, 13.85955),
}
AFTER_30_SECONDS = {
    "Hallway.pomdp": (0.990, 1.210, 5000),
    "Hallway2.pomdp": (0.335, 0.909, 1000),
    "TagAvoid.pomdp": (-6.263, -1.672, 5000),
}


def policy_value(model, policy, steps):
    """The exact return of acting by the best vector, summed over the beliefs that it reaches."""
    mdp, total = model.mdp, 0.0
    moves = mdp.transitions.toarray().reshape(model.n_states, model.n_actions, -1)
    sensor = model.sensor.toarray().reshape(model.n_states, model.n_actions, -1)
    level = [mdp.start]
    for step in range(steps):
        following = {}
        for weights in level:
            _, action = policy.best(
                weights / weights.sum(), steps - step if policy.horizon else None
            )
            assert model.legal_actions(weights)[action]
            total += mdp.gamma**step * weights @ mdp.rewards[:, action]
            for after in weights @ moves[:, action] * sensor[:, action].T:
                if after.any():
                    key = (after / after.sum()).round(12).tobytes()
                    following[key] = following.get(key, 0) + after
        level = following.values()
    return total


@pytest.mark.parametrize("name", KNOWN)
def test_it_closes_on_the_known_value(name):
    solution = PointBased().solve(read_pomdp_file(public_file("pomdp", name)))
    assert (solution.stopped, solution.upper_bound - solution.lower_bound <= 0.001) == (
        "epsilon",
        True,
    )
    assert (solution.progress["lower_bound"] <= KNOWN[name][1]).all()
    assert (solution.progress["upper_bound"] >= KNOWN[name][0]).all()


@pytest.mark.parametrize("name", AFTER_30_SECONDS)
def test_it_passes_sarsops_bounds(name):
    lower, upper, backups = AFTER_30_SECONDS[name]
    solution = PointBased(backups=backups).solve(read_pomdp_file(public_file("pomdp", name)))
    assert lower < solution.lower_bound < solution.upper_bound < upper
    assert (np.diff(solution.progress["lower_bound"]) >= 0).all()
    assert (np.diff(solution.progress["upper_bound"]) <= 0).all()


@pytest.mark.parametrize("seed", range(36))
def test_a_finite_horizon_is_solved_exactly(seed):
    model, steps = random_pomdp(seed, gamma=[1.0, 0.9, 1.0, 0.0][seed // 10]), 1 + seed % 5
    exact = exact_value(model, steps)
    solve = PointBased(horizon=steps, epsilon=1e-9).anytime(model)
    for backups in 1, 3, 10, 10**6:
        solve.run(backups=backups)
        solution = solve.solution()
        earned = policy_value(model, solution.policy, steps)
        assert solution.lower_bound - 1e-9 <= earned <= exact + 1e-9 <= solution.upper_bound + 2e-9
    assert (solution.lower_bound, solution.upper_bound) == pytest.approx((exact, exact), abs=2e-9)


@pytest.mark.parametrize("seed", range(24))
def test_endless_bounds_enclose_the_exact_value_at_every_moment(seed):
    model = random_pomdp(seed, gamma=0.2)
    exact, left_out = exact_value(model, 5), 0.2**5 / 0.8 * np.abs(model.mdp.rewards).max()
    solve = PointBased(epsilon=1e-7).anytime(model)
    for backups in 1, 4, 20, 10**6:
        solve.run(backups=backups)
        assert solve.bounds.lower - left_out <= exact <= solve.bounds.upper + left_out
    assert solve.stopped == "epsilon"


@pytest.mark.parametrize("seed", range(12))
def test_an_unfinished_policy_earns_its_lower_bound(seed):
    model = random_pomdp(seed, gamma=0.7)
    solution = PointBased(backups=[5, 40, 300][seed // 4], epsilon=1e-9).solve(model)
    earned = policy_value(model, solution.policy, 7)
    assert earned >= solution.lower_bound - 0.7**7 * solution.tail[1] - 1e-9
    assert exact_value(model, 4) <= solution.upper_bound - 0.7**4 * solution.tail[0] + 1e-9


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8, 10, 11])
def test_a_solve_and_a_grid_of_beliefs_agree_over_many_steps(seed):
    """Past the reach of expectimax, the two kinds of bound check each other."""
    model = random_pomdp(seed, gamma=0.9)
    grid, solution = Evaluator(model).bounds(25), PointBased(horizon=25, backups=5000).solve(model)
    assert max(grid.lower, solution.lower_bound) <= min(grid.upper, solution.upper_bound) + 1e-9


def test_pauses_do_not_change_a_solve():
    model, solver = maze(noise=0.1, slip=0.1), PointBased(backups=400)
    whole, solve = solver.solve(model), solver.anytime(model)
    for backups in *range(7, 400, 31), 400:
        solve.run(backups=backups)
        solve.solution()
    assert (solve.backups, *solve.bounds) == (400, whole.lower_bound, whole.upper_bound)
    assert np.array_equal(solve.solution().policy.dense()[1], whole.policy.dense()[1])


def test_a_first_reading_is_known_before_the_first_action():
    model = maze()
    solution = PointBased().solve(model)
    joint = model.first_reading.toarray().T * model.mdp.start
    best = sum(row.sum() * solution.policy.best(row / row.sum())[0] for row in joint if row.any())
    assert solution.stopped == "epsilon"
    assert best == pytest.approx(solution.lower_bound, abs=0.001)
    assert solution.upper_bound <= Evaluator(model).upper_bound


def test_what_is_always_known_costs_no_room():
    """Tiger beside a clock of 50 hours, which no observation shows but which starts at 0."""
    small, tick = tiger(), np.roll(np.eye(50), 1, axis=1)
    moves, sensor = (
        m.toarray().reshape(2, 3, 2).swapaxes(0, 1) for m in (small.mdp.transitions, small.sensor)
    )
    model = pomdp_from_matrices(
        [np.kron(tick, matrix) for matrix in moves],
        np.tile(sensor, (1, 50, 1)),
        np.tile(small.mdp.rewards, (50, 1)),
        start=[0.5, 0.5, *[0] * 98],
    )
    solution = PointBased().solve(model)
    assert solution.lower_bound <= 19.371369 <= solution.upper_bound <= solution.lower_bound + 0.001
    assert {len(group.states) for group in solution.policy.groups[:-1]} == {2}


def test_the_scale_of_the_rewards_does_not_matter():
    solution = PointBased().solve(tiger(listen_cost=1e-9, tiger_cost=1e-7, treasure=1e-8))
    assert solution.lower_bound == pytest.approx(19.371368e-9, rel=1e-3, abs=0)


def test_it_stops_at_each_limit():
    model = maze(size=11, noise=0.2, slip=0.2)
    for limit, value in ("seconds", 0.05), ("backups", 9), ("megabytes", 0.5):
        assert PointBased(**{limit: value}).solve(model).stopped == limit
    with pytest.raises(InputError, match="Give a horizon"):
        PointBased().solve(tiger(gamma=1))
    with pytest.raises(InputError, match="steps × states × actions"):
        PointBased(horizon=400_000).solve(model)
