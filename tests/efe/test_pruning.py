"""Pruned searches of random automata, against scoring every plan in NumPy."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.tree_util import Partial

from plansweep import IncompleteEnumerationError, InputError
from plansweep.problems.actions import ActionSet
from plansweep.solvers.enumeration import Search, SearchSpace, Shard, certify
from plansweep.solvers.enumeration.pruning.descent import Descent
from plansweep.solvers.enumeration.pruning.nodes import Nodes
from plansweep.solvers.enumeration.pruning.rounds import Schedule
from plansweep.solvers.enumeration.pruning.tasks import run_task
from plansweep.solvers.enumeration.tiling import choose_tiling

ACTIONS, STATES, LONGEST = ActionSet(np.arange(3)[:, None], "0-2"), 40, 64


class Automaton(NamedTuple):
    """Each state and action's next state and cost, and a bound for each state and steps left."""

    successors: np.ndarray
    costs: np.ndarray
    bounds: np.ndarray

    @classmethod
    def random(cls, seed, tightness=1.0):
        rng = np.random.default_rng(seed)
        successors = rng.integers(rng.integers(1, STATES + 1), size=(STATES, 3))
        # Whole costs tie exactly, and tenths tie but for rounding.
        costs = rng.integers(-3, 6, size=(STATES, 3)) * rng.choice([1, 0.1, math.pi])
        odd = rng.random(costs.shape) < rng.choice([0, 0.05, 0.5])
        costs[odd] = rng.choice([np.nan, np.inf, -np.inf], size=odd.sum())
        bounds = np.zeros((LONGEST, STATES))
        for left in range(1, LONGEST):
            finite = np.where(np.isfinite(costs), costs, 9.0)
            bounds[left] = (finite + bounds[left - 1][successors]).min(axis=1)
        return cls(successors, costs, bounds - (1 - tightness) * np.arange(LONGEST)[:, None])

    @np.errstate(invalid="ignore")
    def scores(self, horizon):
        states, scores = np.zeros(1, int), np.zeros(1)
        for _ in range(horizon):
            scores = (scores[:, None] + self.costs[states]).ravel()
            states = self.successors[states].ravel()
        return scores


def ranked(scores, top, start=0):
    order = [i for i in np.argsort(scores, kind="stable").tolist() if np.isfinite(scores[i])]
    return [(scores[i], start + i) for i in order[:top]]


def found(result):
    return [(plan.g, plan.policy_index) for plan in result.plans]


class PlainExpander:
    """With so few lanes and such wide states, small searches take many tasks. Hashes collide."""

    n_actions, lanes, width, calls = 3, 2, 2**19, 0

    def __init__(self, automaton, horizon, bounded):
        self.automaton, self.horizon, self.bounded = automaton, horizon, bounded

    def nodes(self, states, scores, depth):
        successors, costs, bounds = self.automaton
        ahead = costs[states] + bounds[max(self.horizon - depth - 1, 0)][successors[states]]
        return Nodes(states[:, None], scores, states // 2, ahead if self.bounded else None, None)

    def root(self):
        return self.nodes(np.zeros(1, int), np.zeros(1), 0)

    @np.errstate(invalid="ignore")
    def advance(self, nodes, depth, children):
        self.calls += -(-len(children) // self.lanes)
        parents, actions = np.divmod(children, 3)
        edges = nodes.states[parents, 0], actions
        scores = nodes.scores[parents] + self.automaton.costs[edges]
        return self.nodes(self.automaton.successors[edges], scores, depth + 1)


def in_small_tasks(automaton, horizon, top, bounded, shuffle=lambda tasks: None, whole=False):
    space = SearchSpace(ACTIONS, horizon, "automaton", top, "a bound")
    schedule, scores = Schedule(space), automaton.scores(horizon)
    tiling = choose_tiling(3, horizon, 1)._replace(lanes=1, depth=1)

    def score_whole(start, stop):
        ranking = tuple(ranked(scores[start:stop], space.kept, start))
        counts = {"visited": stop - start, "step_evals": stop - start}
        return Shard.ranking_of(ranking, start=start, stop=stop, fingerprint="automaton", **counts)

    while tasks := [task._replace(seconds=4e-6) for task in schedule.tasks()]:
        shuffle(tasks)
        expander, fallback = (
            PlainExpander(automaton, horizon, bounded),
            score_whole if whole else None,
        )
        schedule.absorb([run_task(task, expander, space, tiling, fallback) for task in tasks])
        assert not schedule.floor > min(ranked(scores, 1), default=[math.inf])[0] + 1e-9
    return schedule


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 12), st.booleans(), st.booleans())
def test_the_top_k_are_those_of_scoring_everything(seed, horizon, top, bounded, whole):
    automaton = Automaton.random(seed, tightness=seed % 3 / 2)
    result = in_small_tasks(automaton, horizon, top, bounded, whole=whole).result()
    scores, certificate = automaton.scores(horizon), result.certificate
    assert found(result) == ranked(scores, top)
    assert certificate.visited + certificate.bounded + certificate.merged == 3**horizon
    assert certificate.nan_plans <= np.isnan(scores).sum()


@given(st.integers(0, 10**6), st.integers(0, 3**6 - 1), st.integers(1, 3**6), st.integers(0, 30))
def test_a_descent_stopped_anywhere_has_settled_one_range(seed, start, size, calls):
    automaton, stop = Automaton.random(seed), min(start + size, 3**6)
    space = SearchSpace(ACTIONS, 6, "automaton", 3, "a bound")
    descent = Descent(PlainExpander(automaton, 6, seed % 2), space, start, stop, math.inf, 50.0)
    descent.run(calls)
    shard, left = descent.settled(), descent.unsettled(4, 1.0)
    assert shard.visited + shard.bounded + shard.merged == shard.stop - start > 0
    assert [shard.stop, *(span.stop for span in left)] == [*(span.start for span in left), stop]
    if not left:
        assert list(shard.ranking) == ranked(automaton.scores(6)[start:stop], 3, start)


def test_the_order_of_reports_changes_nothing():
    rng = np.random.default_rng(0)
    edges = np.arange(1, 3**9 + 1).reshape(-1, 3) % 3**8, rng.random((3**8, 3))
    automaton = Automaton(*edges, np.zeros((LONGEST, 3**8)))
    first, second = (in_small_tasks(automaton, 8, 300, True, f) for f in (len, rng.shuffle))
    assert len(first.shards) > 10
    assert repr(first.shards) == repr(second.shards)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shard: shard._replace(bounded=shard.bounded + 1), "but scored"),
        (
            lambda shard: shard._replace(merged=-1, bounded=shard.bounded + shard.merged + 1),
            "merged -1",
        ),
        (lambda shard: shard._replace(threshold=-1e9), "the bound is unsound"),
    ],
)
def test_a_wrong_shard_certifies_nothing(change, message):
    schedule = in_small_tasks(Automaton.random(3), 6, 2, True)
    with pytest.raises(IncompleteEnumerationError, match=message):
        certify(schedule.space, [change(schedule.shards[0]), *schedule.shards[1:]])


def _step(automaton, state, action):
    edge = state["at"], action[0].astype(int)
    return state | {"at": automaton.successors[edge]}, automaton.costs[edge]


def _bound(automaton, state, steps_left):
    return automaton.bounds[steps_left, state["at"]]


START = {"at": 0, "flags": np.array([True, False]), "single": np.float32(0.1)}


def compiled(automaton, horizon, bounded=True, **options):
    bound = Partial(_bound, automaton) if bounded else None
    return Search(Partial(_step, automaton), ACTIONS, horizon, bound=bound, **options)


@pytest.mark.parametrize("seed", range(6))
def test_the_compiled_searches_in_both_modes(seed):
    automaton = Automaton.random(seed, tightness=0.5)
    scores = automaton.scores(9)
    for bounded, prune in (True, True), (False, True), (False, False):
        result = compiled(automaton, 9, bounded, prune=prune, top=7).evaluate(START)
        assert found(result) == ranked(scores, 7)
    assert result.certificate.nan_plans == np.isnan(scores).sum()


@pytest.mark.parametrize("bounded", [True, False])
def test_past_2_to_the_63(bounded):
    rng = np.random.default_rng(0)
    automaton = Automaton(rng.integers(STATES, size=(STATES, 3)), rng.random((STATES, 3)), None)
    values = [np.zeros(STATES)]
    for _ in range(LONGEST - 1):
        values.append((automaton.costs + values[-1][automaton.successors]).min(axis=1))
    automaton = automaton._replace(bounds=np.array(values) - 1e-12)
    result = compiled(automaton, 60, bounded, prune=True).evaluate(START)
    assert result.best_g == pytest.approx(values[60][0], rel=1e-12)
    assert result.best_index > 2**63
    assert np.array_equal(ACTIONS.decode(result.best_index, 60), result.best_policy)
    assert (result.certificate.expected, result.certificate.warrant) == (3**60, "PROVED")
    assert ("_bound" in result.certificate.bound) == bounded


def test_an_unsound_bound_is_caught():
    automaton = Automaton.random(1)
    too_high = automaton._replace(bounds=automaton.bounds + 0.01)
    with pytest.raises(InputError, match="The bound is unsound"):
        compiled(too_high, 9, prune=True).evaluate(START)


@pytest.mark.parametrize(
    ("options", "keep_scores", "message"),
    [
        ({"prune": True}, True, "cannot keep every score"),
        ({"prune": "yes"}, False, "prune must be true or false"),
        ({"top": 0}, False, "top must be a whole number"),
        ({"prune": True, "bound": lambda state, left: jnp.ones(2)}, False, "one number"),
        ({"prune": True, "bound": lambda state: 0.0}, False, r"function of \(state, steps left\)"),
        ({"horizon": 60}, False, "solver.prune=true"),
        ({"horizon": 10**9, "prune": True}, False, "the limit is 2095"),
    ],
)
def test_bad_options(options, keep_scores, message):
    with pytest.raises(InputError, match=message):
        search = Search(lambda x, a: (x, a[0]), ACTIONS, **{"horizon": 2} | options)
        search.evaluate(0.0, keep_scores=keep_scores)
