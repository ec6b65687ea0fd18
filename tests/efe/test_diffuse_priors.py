"""A diffuse belief that meets a sharp sensor, against 80-digit arithmetic."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact_scores import exact_scores, roll_out

from plansweep import InputError, NoPlanError
from plansweep.problems.gaussian import (
    Belief,
    FlatModel,
    Preference,
    Sensor,
    Well,
    cue_maze,
    read_efe_file,
)
from plansweep.solvers.efe import EfeSearch, KalmanFilter, plan_terms
from plansweep.solvers.enumeration import RecedingHorizon

from support import DATA, efe_problem

DIFFUSE = read_efe_file(DATA / "efe" / "diffuse_1e18.json")


def evaluate(problem, horizon, prune=False, **options):
    search = EfeSearch(problem.model, problem.actions, horizon, prune=prune)
    return search.evaluate(problem.belief, problem.preference, **options)


def widened(problem, factor):
    """With a wider belief, and a preference that keeps the first reading's cost moderate."""
    belief, (target, precision) = problem.belief, vars(problem.preference).values()
    return replace(
        problem,
        belief=Belief(belief.mean, belief.cov * factor),
        preference=Preference(target, precision / factor),
    )


def assert_exact(problem, horizon):
    expected, result = exact_scores(problem, horizon), evaluate(problem, horizon, keep_scores=True)
    plans = [problem.actions.decode(i, horizon) for i in range(len(expected))]
    assert result.g == pytest.approx(expected, rel=1e-9)
    assert [plan_terms(problem, plan).g for plan in plans] == pytest.approx(expected, rel=1e-9)
    assert (result.certificate.warrant, result.certificate.nan_plans) == ("PROVED", 0)


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize(("name", "g"), [("1e12", -27.241866), ("1e18", -39.328745)])
def test_the_winner(name, g, prune):
    problem = read_efe_file(DATA / "efe" / f"diffuse_{name}.json")
    result = evaluate(problem, 4, prune, keep_scores=not prune)
    assert (result.best_index, result.certificate.warrant) == (67, "PROVED")
    assert result.best_g == pytest.approx(g, abs=1e-6)
    assert result.best_g == pytest.approx(roll_out(problem, result.best_policy)[0], rel=1e-12)


@pytest.mark.parametrize("digits", [5, 8, 11, 14, 17, 20, 22])
def test_every_score_at_any_conditioning(digits):
    rng, sharp = np.random.default_rng(digits), 10.0 ** -(digits // 2)
    # Sharp far from the well's centre, where `near + (far - near)` would round `far` away.
    ends = [[[sharp]], [[100 * sharp]]] if digits % 2 else [[[1.0]], [[sharp]]]
    sensor = Sensor(rng.normal(size=(1, 2)), Well([0], [1.0], 1.0 if digits % 2 else 0.1, *ends))
    model = FlatModel([[1, rng.uniform()], [0, 1]], [[1], [0]], sharp * np.eye(2), sensor)
    problem = replace(DIFFUSE, model=model)
    assert_exact(widened(problem, sharp * 10.0 ** (digits - 10)), 4)


def test_a_partitioned_graph():
    assert_exact(widened(efe_problem("tree_partitioned"), 1e16), 2)


def test_a_noise_function_is_checked_as_the_search_runs():
    def noise(x):
        return (1e-8 - 99e-8 * jnp.expm1(-((x[0] - 1) ** 2) / 2))[None, None]

    sensor = Sensor(DIFFUSE.model.sensor.matrix, noise)
    result = evaluate(replace(DIFFUSE, model=replace(DIFFUSE.model, sensor=sensor)), 4)
    assert (result.best_index, result.best_g) == (67, pytest.approx(-39.328745, abs=1e-6))


def test_the_filter_keeps_what_a_covariance_matrix_cannot_hold():
    kalman, belief = KalmanFilter(DIFFUSE.model), DIFFUSE.belief
    plan, readings = np.array([[1.0], [0.0], [-1.0]]), np.array([[5e4], [7e4], [9e4]])
    for action, reading in zip(plan, readings, strict=True):
        belief = kalman.update(belief, action, reading)
    _, mean, cov = roll_out(DIFFUSE, plan, readings)
    assert belief.mean == pytest.approx(mean, rel=1e-9)
    assert belief.cov == pytest.approx(cov, rel=1e-9, abs=0)

    # A search from a filtered belief goes on as if it had taken that step itself.
    start = replace(DIFFUSE, belief=kalman.update(DIFFUSE.belief, [0.0], [0.48]))
    result = evaluate(start, 4, keep_scores=True)
    whole, first = ([[0.0], *result.best_policy], [[0.0]])
    assert result.best_g == pytest.approx(roll_out(DIFFUSE, whole)[0] - roll_out(DIFFUSE, first)[0])


def test_past_float64_there_is_no_winner():
    problem = widened(DIFFUSE, 1e20)
    result = evaluate(problem, 4, keep_scores=True)
    assert (result.best_index, result.certificate.warrant) == (-1, "UNDECIDED")
    with pytest.raises(InputError, match="float64 cannot score"):
        evaluate(problem, 4, prune=True)
    selector = RecedingHorizon(EfeSearch(problem.model, problem.actions, 4), keep_scores=True)
    with pytest.raises(NoPlanError, match="float64"):
        selector.select(problem.belief, problem.preference)


def test_a_margin_that_a_huge_score_swallows_is_not_proved():
    problem = replace(widened(DIFFUSE, 1e5), preference=Preference([0.4]))
    result = evaluate(problem, 4, keep_scores=True)
    assert result.certificate.warrant == "UNDECIDED"


def test_under_jit_a_covariance_that_needs_the_stable_form_is_never_proved_wrongly():
    def traced(**options):
        search = EfeSearch(DIFFUSE.model, DIFFUSE.actions, 1, **options)
        return jax.jit(search.evaluate)(DIFFUSE.belief, DIFFUSE.preference)

    assert traced().certificate.warrant == "UNDECIDED"
    assert traced(stable=True).best_g == pytest.approx(exact_scores(DIFFUSE, 1).min(), rel=1e-12)


def test_ordinary_models_keep_the_faster_form():
    for problem in cue_maze(), *map(efe_problem, ["flat_both_wells", "tree_exact", "cue_plane"]):
        search = EfeSearch(problem.model, problem.actions, 30, prune=True)
        assert search.pose(problem.belief, problem.preference).more_precise is not None
