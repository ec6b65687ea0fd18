"""The filter, the selectors, and the conversion from cpomdp, against independent answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats

from plansweep import InputError, NoPlanError
from plansweep.problems.gaussian import (
    ActionSet,
    Belief,
    EfeProblem,
    FlatModel,
    Preference,
    Sensor,
    cue_maze,
    from_cpomdp,
)
from plansweep.solvers.efe import EfeSearch, KalmanFilter, plan_terms, run_trial
from plansweep.solvers.enumeration import OpenLoop, RecedingHorizon, Search

from support import efe_problem, random_cov

cpomdp = pytest.importorskip("cpomdp")
as_cpomdp = pytest.importorskip("benchmarks.cpomdp_peer").as_cpomdp
NAMES = ["cue_line", "flat_fixed", "flat_both_wells", "tree_exact", "tree_partitioned"]


def test_the_filter_matches_conditioning_the_whole_path_at_once():
    rng = np.random.default_rng(0)
    A, B, C = rng.normal(size=(3, 3)) / 2, rng.normal(size=(3, 2)), rng.normal(size=(2, 3))
    Q, R, belief = random_cov(rng, 3), random_cov(rng, 2), Belief(np.ones(3), random_cov(rng, 3))
    actions, readings = rng.normal(size=(2, 4, 2))
    # Every state and reading is linear in the first state and the noises.
    sources = linalg.block_diag(belief.cov, *[Q, R] * 4)
    unit, mean, seen, seen_means = np.eye(len(sources)), belief.mean, [], []
    state, kalman = unit[:3], KalmanFilter(FlatModel(A, B, Q, Sensor(C, R)))
    for t, (action, reading) in enumerate(zip(actions, readings, strict=True)):
        state, mean = A @ state + unit[3 + 5 * t :][:3], A @ mean + B @ action
        seen.append(C @ state + unit[6 + 5 * t :][:2])
        seen_means.append(C @ mean)
        belief = kalman.update(belief, action, reading)
    seen = np.vstack(seen)
    gain = state @ sources @ seen.T @ np.linalg.inv(seen @ sources @ seen.T)
    assert belief.mean == pytest.approx(mean + gain @ (readings - seen_means).ravel())
    assert belief.cov == pytest.approx((state - gain @ seen) @ sources @ state.T)
    with pytest.raises(InputError, match="reading must be a list of length 2"):
        kalman.update(belief, actions[0], [1.0])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_agents_act_and_believe_as_cpomdp_does_on_the_same_readings(name):
    problem = efe_problem(name)
    theirs, search = as_cpomdp(problem), EfeSearch(problem.model, problem.actions, 3)
    their_search, module = theirs.search(3), cpomdp.enumeration
    pairs = [(RecedingHorizon, module.RecedingHorizonSelector), (OpenLoop, module.OpenLoopSelector)]
    for our_kind, their_kind in pairs:
        ours, selector, belief = our_kind(search), their_kind(their_search), theirs.belief
        for step in run_trial(problem, ours, seed=1, max_steps=4).paths:
            assert np.array_equal(selector.select(belief, theirs.preference), step["action"])
            belief = theirs.backend.infer_states(step["reading"], belief, step["action"])
            assert step["mean"] == pytest.approx(np.asarray(belief.mean), abs=1e-7)
            assert np.diag(step["cov"]) == pytest.approx(np.diag(belief.cov), rel=1e-6)
        assert ours.cost_per_plan == selector.cost_per_plan
        assert ours.cost_per_step == selector.cost_per_cycle


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_a_converted_problem_scores_as_the_original(name):
    problem = efe_problem(name)
    *objects, info_node = as_cpomdp(problem)
    converted = from_cpomdp(*objects, info_node=info_node)
    result = EfeSearch(converted.model, converted.actions, 2).evaluate(
        converted.belief, converted.preference, keep_scores=True
    )
    plans = (problem.actions.decode(index, 2) for index in range(len(result.g)))
    assert result.g == pytest.approx([plan_terms(problem, plan).g for plan in plans], rel=1e-9)


def test_what_cannot_be_converted_faithfully_is_refused():
    class Warped(cpomdp.FixedSensor):
        pass

    backend, belief, preference, actions, _ = as_cpomdp(efe_problem("flat_fixed"))
    model, graph = backend.model, as_cpomdp(cue_maze()).backend
    sensor = Warped(model.observation_matrix, observation_noise=model.observation_noise)
    parts = {"prior": belief, "dynamics_noise": model.dynamics_noise, "observation_model": sensor}
    flat = lambda **more: cpomdp.LinearGaussianModel(model.dynamics_matrix, **parts, **more)  # noqa: E731
    assert from_cpomdp(model, belief, preference, actions).actions.version == actions.version
    for given, options, message in [
        (flat(control_matrix=model.control_matrix), {}, "observation_model must be .*Warped"),
        (flat(), {}, "no control_matrix"),
        (cpomdp.KalmanBackend(model, steady_state=True), {}, "steady-state"),
        (graph.model, {}, "model must be cpomdp's own"),
        (model, {"info_node": 0}, "this model is flat"),
    ]:
        with pytest.raises(InputError, match=message):
            from_cpomdp(given, belief, preference, actions, **options)


def test_selectors_plan_as_often_as_they_should():
    def step(position, action):
        return position + action[0], (position + action[0]) ** 2 / (position < 99)

    search = Search(step, ActionSet([[-1], [1]], "v1"), 3)
    receding, blind = RecedingHorizon(search, keep_scores=True), OpenLoop(search)
    positions = [5.0, -5.0, -5.0, -5.0]
    assert [receding.select(x)[0] for x in positions] == [-1, 1, 1, 1]
    assert [blind.select(x)[0] for x in positions] == [-1, -1, -1, 1]
    assert (receding.step_evals, blind.step_evals) == (
        4 * receding.result.step_evals,
        receding.step_evals / 2,
    )
    assert (len(receding.result.g), blind.certificate.warrant) == (8, "PROVED")
    blind.reset()
    assert (blind.certificate, blind.select(5.0)) == (None, -1)
    with pytest.raises(NoPlanError):
        receding.select(200.0)


def test_the_world_follows_the_model_so_the_filter_is_calibrated():
    rng = np.random.default_rng(1)
    model = FlatModel(
        0.9 * np.eye(2), np.ones((2, 1)), random_cov(rng, 2), Sensor([[1, 2]], [[0.5]])
    )
    actions = ActionSet([[-1], [1]], "v1")
    problem = EfeProblem(
        model, Belief([1, -1], random_cov(rng, 2)), Preference([3], [[2]]), actions
    )
    selector = RecedingHorizon(EfeSearch(model, actions, 2))
    paths = run_trial(problem, selector, seed=0, episodes=400, max_steps=2).paths
    assert paths["cost"] == pytest.approx((paths["state"] @ [1, 2] - 3) ** 2)
    last = paths[1::2]
    errors = np.linalg.solve(
        np.linalg.cholesky(last["cov"]), (last["state"] - last["mean"])[..., None]
    )
    assert stats.kstest(errors.ravel(), "norm").pvalue > 0.01
    given = run_trial(replace(problem, true_state=[50, 50]), selector, seed=0, max_steps=1).paths
    assert given["state"][0] == pytest.approx(45 + given["action"][0, 0], abs=5)
