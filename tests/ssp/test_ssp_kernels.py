"""The oracle, evaluation and the learners' shortcuts, against independent answers."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import plansweep
from plansweep import InputError
from plansweep.problems.ssp import gridworld, tabularise, warehouse
from plansweep.solvers import stream
from plansweep.solvers.ssp import Dora, DoraPlanner, Evaluator, Ovi, Sarsa, Uct, dijkstra, run_trial
from plansweep.solvers.ssp.learners.uct_kernel import model_step
from plansweep.solvers.ssp.tables import tables_of
from plansweep.solvers.ssp.trial import new_setup


def from_edges(edges, actions, **options):
    """`edges[state][action]` lists (successor, probability). The start is 0."""
    return tabularise(
        0,
        range(actions),
        lambda state, action: edges[state].get(action, []),
        classify=lambda state: state if isinstance(state, str) else "ordinary",
        **options,
    )


def random_model(seed, states, actions, outcomes, **options):
    rng = np.random.default_rng(seed)
    names = [*range(states), "goal", "crash"]

    def pair():
        chances = rng.dirichlet(np.ones(outcomes))
        return [(names[rng.integers(states + 2)], chance) for chance in chances]

    edges = [{a: pair() for a in range(actions)} for _ in range(states)]
    edges[0][0] = [("goal", 0.25), (1, 0.75)]
    return from_edges(edges, actions, cost=lambda *_: rng.uniform(0.3, 2), **options)


@given(st.integers(0, 99), st.sampled_from([3, 40, 1500]), st.integers(1, 5), st.booleans())
def test_the_oracle_against_scipy(seed, states, actions, whole_weights):
    """The largest graphs have frontiers wide enough to need the heap."""
    model, rng = random_model(seed % 3, states, actions, 1), np.random.default_rng(seed)
    weights = (
        rng.integers(0, 3, model.cost.shape) if whole_weights else rng.random(model.cost.shape)
    )
    labels, policy, scans = dijkstra(model, weights)

    tails, chosen = np.nonzero(model.intended >= 0)
    heads = model.intended[tails, chosen]
    lengths = np.full((model.n_states, model.n_states), np.inf)
    np.minimum.at(lengths, (heads, tails), weights[tails, chosen])
    graph = scipy.sparse.csgraph.csgraph_from_dense(lengths, null_value=np.inf)
    np.testing.assert_allclose(labels, scipy.sparse.csgraph.dijkstra(graph, indices=model.goal))
    assert scans == np.isfinite(labels[heads]).sum()
    for state in np.flatnonzero(np.arange(model.n_states) != model.goal):
        action = policy[state]
        if np.isfinite(labels[state]):
            onward = labels[model.intended[state, action]] + weights[state, action]
            assert onward == pytest.approx(labels[state])
        else:
            assert action == model.available[state].argmax()


@pytest.mark.parametrize(("extra", "action"), [(0.0, 0), (8e-16, 0), (3e-15, 1)])
def test_a_lower_action_within_the_tolerance_takes_the_action_only(extra, action):
    model = from_edges([{0: [(1, 1.0)], 1: [("goal", 1.0)]}, {0: [("goal", 1.0)]}], 2)
    weights = np.zeros((4, 2))
    weights[0], weights[1] = (0.25 + extra, 0.5), 0.25
    labels, policy, _ = dijkstra(model, weights)
    assert (labels[0], policy[0]) == (0.5, action)
    weights[0, 0] = 0.25 - 8e-16
    assert dijkstra(model, weights)[0][0] == 0.5


def test_negative_weights_are_refused():
    model = warehouse(n=12)
    with pytest.raises(InputError, match="negative"):
        dijkstra(model, -model.cost)


def test_a_state_with_no_route_is_labelled_c_to():
    edges = [{0: [("goal", 0.6), (1, 0.4)]}, {0: [(1, 0.5), ("crash", 0.5)]}]
    model = from_edges(edges, 1, c_to=70, c_crash=30)
    learner = Dora(iters=1, alpha=0.5).start(new_setup(Evaluator(model), 1, 0))
    learner.plan()
    assert learner.labels.tolist() == [0.125, 35.0, 0.0, 30.0]


def test_uct_takes_the_slot_whose_sum_is_at_least_the_draw_and_play_the_one_that_exceeds_it():
    u = stream.uniform(stream.new_stream(5))
    tables = tables_of(from_edges([{0: [("goal", u), ("crash", 1 - u)]}], 1))
    assert model_step(tables, 0, u) == tables.goal
    assert model_step(tables, 0, np.nextafter(u, 1)) == tables.crash
    assert model_step(tables, 0, 1.5) == tables.goal
    assert stream.categorical(stream.new_stream(5), tables.running_sums[0]) == 1
    assert stream.categorical(stream.new_stream(5), np.zeros(3)) == 2


def backed_up(model, values, cost, choose):
    q = cost + (model.probabilities * values[model.successors]).sum(axis=2)
    new = choose(q)
    new[[model.goal, model.crash]] = 0, model.rules.c_crash
    return new, q


@pytest.mark.parametrize(("actions", "outcomes"), [(1, 1), (3, 2), (6, 9)])
def test_evaluation_against_plain_sweeps(actions, outcomes):
    model = random_model(outcomes, 30, actions, outcomes, horizon=40)
    evaluator, states = Evaluator(model), np.arange(model.n_states)
    policies = np.random.default_rng(0).integers(actions, size=(300, len(states)), dtype=np.int16)

    def sweeps(choose):
        values = np.full(len(states), model.rules.c_to)
        values[[model.goal, model.crash]] = 0, model.rules.c_crash
        for _ in range(40):
            values, _ = backed_up(model, values, model.cost, choose)
        return values

    plain = [sweeps(lambda q, policy=policy: q[states, policy]) for policy in policies]
    assert evaluator.optimal_values == pytest.approx(sweeps(lambda q: q.min(axis=1)), abs=1e-9)
    assert evaluator.start_costs(policies) == pytest.approx([v[0] for v in plain], abs=1e-9)
    assert evaluator.policy_values(policies[0]) == pytest.approx(plain[0], abs=1e-9)
    assert evaluator.outcome(policies[0]).cost == pytest.approx(plain[0][0], abs=1e-9)


class PlainOvi:
    """Optimistic value iteration with every action backed up, as a user would write it."""

    def start(self, setup):
        self.model, self.counters = setup.model, setup.counters
        self.n, self.sums = np.zeros(self.model.cost.shape), np.zeros(self.model.cost.shape)
        self.values = np.where(
            np.arange(len(self.n)) == self.model.crash, setup.model.rules.c_crash, 0
        )
        self.confidence = np.log(2 * self.n.size * setup.episodes / 0.1)
        return self

    def plan(self):
        model, tries = self.model, np.maximum(self.n, 1)
        weights = np.maximum(0.25, self.sums / tries - 0.05 * np.sqrt(self.confidence / tries))
        weights[~model.available] = 1e6
        for _ in range(200):
            old = self.values
            self.values, _ = backed_up(
                model, old, weights, lambda q: np.minimum(q.min(axis=1), model.rules.c_to)
            )
            self.counters["sweeps"] += 1
            if np.abs(self.values - old).max() < 1e-4:
                break
        return backed_up(model, self.values, weights, lambda q: q.min(axis=1))[1].argmin(axis=1)

    def learn(self, trajectory):
        np.add.at(self.n, (trajectory.states, trajectory.actions), 1)
        np.add.at(self.sums, (trajectory.states, trajectory.actions), trajectory.costs)


@pytest.mark.parametrize("seed", range(3))
def test_a_python_learner_runs_in_the_same_loop_and_agrees_with_ours(seed):
    model = random_model(seed, 25, 5, 6, cost_noise=0.2, c_crash=12)
    ours, plain = (run_trial(model, m, episodes=40, seed=seed) for m in (Ovi(), PlainOvi()))
    for column in ("cost", "outcome", "sweeps", "policy_cost"):
        assert np.array_equal(ours.episodes[column], plain.episodes[column])


@pytest.mark.parametrize("policy", [np.full(100, 4), np.full(100, -1), np.zeros(100), [0]])
def test_an_impossible_policy_is_refused(policy):
    class Wild(PlainOvi):
        def plan(self):
            return policy

    with pytest.raises(InputError, match="olicy"):
        run_trial(warehouse(n=12), Wild(), episodes=1, seed=0)


def test_long_trials_run_in_stretches_without_a_seam(monkeypatch):
    whole = run_trial(warehouse(n=12), Sarsa(), episodes=200, seed=3)
    monkeypatch.setattr("plansweep.solvers.ssp.trial._STRETCH_ACTIONS", 1)
    parts = run_trial(warehouse(n=12), Sarsa(), episodes=200, seed=3)
    for column in ("cost", "work", "steps", "policy_cost"):
        assert parts.episodes[column] == pytest.approx(whole.episodes[column], abs=1e-9)


def test_uct_varies_with_the_seed_unless_its_own_is_set():
    def work(method):
        model = warehouse(n=12)
        return {run_trial(model, method, episodes=1, seed=s).counters["work"] for s in range(3)}

    assert len(work(Uct(sims=20))) == 3
    assert len(work(Uct(sims=20, seed=7))) == 1


def test_the_planner_replans_only_after_news():
    edges = [{0: [(1, 1.0)], 1: [("goal", 1.0)]}, {0: [("goal", 1.0)]}]
    model = from_edges(edges, 2, cost=lambda state, action, _: 3.0 if action else 1.0)
    model = dataclasses.replace(model, actions=("walk", "ride"))
    planner = DoraPlanner(model)
    assert (planner.action(0), planner.value(0), planner.value("goal")) == ("walk", -2.0, 0.0)
    assert planner.counters["oracle_calls"] == 3
    planner.observe(1, "walk", 9.0)
    assert (planner.action(0), planner.value(0), planner.value(1)) == ("ride", -3.0, -5.0)
    assert planner.action("goal") == "walk"
    planner.replan()
    assert planner.counters["oracle_calls"] == 9
    for call in (lambda: planner.action(7), lambda: planner.observe(0, "fly", 1.0)):
        with pytest.raises(InputError, match="is not"):
            call()


def test_the_planner_learns_unknown_costs_as_a_trial_does():
    model = warehouse(rough=0.5, terrain_seed=1)
    planner = DoraPlanner(model, known_costs=False, train_episodes=300, seed=4)
    planner.train(199)
    assert np.array_equal(
        planner.policy, run_trial(model, Dora(), episodes=500, seed=4).final_policy
    )
    assert planner.action((8, 1)) == model.actions[planner.policy[model.start]]


def test_the_default_gridworld_can_be_learned():
    trial = run_trial(gridworld(), Ovi(), episodes=100, seed=0)
    assert trial.final.success_rate > 0.9


@pytest.mark.slow
def test_kernels_compile_once_and_again_when_a_callee_in_another_file_changes():
    shutil.copytree(Path(plansweep.__file__).parent, "plansweep")
    script = (
        "from plansweep.solvers.stream import new_stream, word\n"
        "print(word(new_stream(0)), sum(word.stats.cache_hits.values()))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}

    def start():
        command = [sys.executable, "-c", script]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    together = [process.communicate()[0].split()[0] for process in [start(), start()]]
    assert together == ["16294208416658607535"] * 2
    assert start().communicate()[0].split() == ["16294208416658607535", "1"]
    source = Path("plansweep/problems/splitmix.py")
    source.write_text(source.read_text().replace("z ^ (z >> np.uint64(31))", "z & np.uint64(0)"))
    assert start().communicate()[0].split() == ["0", "0"]
