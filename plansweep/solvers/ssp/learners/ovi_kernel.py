"""Optimistic value iteration's compiled planning and learning. `ovi.py` gives the equations.

The values are those of full backups, bit for bit, and the work is counted as for full backups. Two
tricks make sweeps quick.

*Safe leads.* A sweep backs up only a state's best action while that is certain to be still the
best. Between two sweeps, no action can gain on another by more than the span of the values'
changes, so the running sum of those spans, the *drift*, says when a lead may have closed.

*A state in each lane.* The best actions' outcomes are copied side by side, so that a few states are
backed up at once, as vector arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import Indices, helper, in_place_kernel
from plansweep.solvers.lanes import (
    bits_not_less,
    change_range,
    lesser,
    load,
    lowest_bit,
    spread,
    store,
)
from plansweep.solvers.ssp.episodes import Trajectory
from plansweep.solvers.ssp.learners.estimates import Estimates, new_estimates, observe
from plansweep.solvers.ssp.setup import LearnerSetup
from plansweep.solvers.ssp.tables import (
    PAIR_LANES,
    Ints,
    Policy,
    SspTables,
    best_action,
    lane_expectations,
    starting_values,
)

# The weight of an unavailable pair, which grows with penalties or costs past the usual.
_UNAVAILABLE, _USUAL_PENALTY = 1e6, 1e4
# Allowances for probabilities that sum to nearly 1, and for rounding.
_SPAN_SLACK, _ROUNDING = 1 + 1e-6, 1e-10
# How many states' leads are tested at once.
_SCANNED = 32


class _Leaders(NamedTuple):
    """Each state's best pair. N is padded to whole rows of lanes, with states that act as sinks do.

    Attributes:
        safe_until: The drift up to which the pair stays the best, or -∞ if it has just changed.
            It is padded further, to be scanned.
        caps: The most that each value may be, (N,).
        weights: (N,). A sink's is its value.
        successors: (N / lanes, K, lanes), as are `probabilities`.
    """

    safe_until: Floats
    caps: Floats
    weights: Floats
    successors: Indices
    probabilities: Floats


class OviLearner(NamedTuple):
    """One trial's state.

    Attributes:
        values: (2, N), which sweeps read and write in turn. Between plans they are equal.
        slot_counts: By pair and slot; empty unless transitions are learned.
    """

    tables: SspTables
    counters: Any
    estimates: Estimates
    probabilities: Floats
    slot_counts: Ints
    values: Floats
    policy: Policy
    leaders: _Leaders
    drift: Floats
    tolerance: float
    max_sweeps: int
    unavailable: float

    def plan(self) -> Policy:
        self.replan()
        return self.policy

    @in_place_kernel
    def replan(self) -> None:
        old, new = self.values[0], self.values[1]
        drift, sweeps, is_done = self.drift[0], 0, False
        while True:
            _follow_leaders(self.leaders, old, new)
            # After the last sweep, this makes the policy greedy on its values.
            _choose_where_unsafe(self, drift, old, new)
            if is_done:
                break
            low, high = change_range(old, new)  # The sinks' change of 0 lies between.
            drift += (high - low) * _SPAN_SLACK
            old, new, sweeps = new, old, sweeps + 1
            is_done = max(high, -low) < self.tolerance or sweeps == self.max_sweeps
        for state in range(len(old)):
            new[state] = old[state]
        self.drift[0] = drift
        self.counters["sweeps"] += sweeps
        self.counters["work"] += (sweeps + 1) * len(self.tables.cost) * self.tables.n_slots

    @in_place_kernel
    def learn(self, trajectory: Trajectory) -> None:
        tables = self.tables
        for step in range(len(trajectory.costs)):
            state = trajectory.states[step]
            pair = np.uint64(state * tables.n_actions + trajectory.actions[step])
            observe(self.estimates, pair, trajectory.costs[step])
            if not tables.available[pair]:
                self.estimates.weights[pair] = self.unavailable
            if len(self.slot_counts):
                self.slot_counts[pair, trajectory.slots[step]] += 1
                for k in range(tables.n_slots):
                    self.probabilities[pair, k] = (
                        self.slot_counts[pair, k] / self.estimates.counts[pair]
                    )
            self.leaders.safe_until[state] = -np.inf


@helper
def _follow_leaders(leaders: _Leaders, old: Floats, new: Floats) -> None:
    for first in range(0, len(old), PAIR_LANES):
        weights = load(leaders.weights, first, PAIR_LANES)
        q = lane_expectations(weights, leaders.probabilities, leaders.successors, first, old)
        store(new, first, lesser(q, load(leaders.caps, first, PAIR_LANES)))


@helper
def _choose_where_unsafe(learner: OviLearner, drift: float, old: Floats, new: Floats) -> None:
    """Back up every action of the states whose lead may have closed, and note the new lead."""
    tables, leaders, weights = learner.tables, learner.leaders, learner.estimates.weights
    for first in range(0, len(old), _SCANNED):
        unsafe = bits_not_less(spread(drift, _SCANNED), load(leaders.safe_until, first, _SCANNED))
        while unsafe:
            state, unsafe = np.uint32(first + lowest_bit(unsafe)), unsafe & (unsafe - 1)
            action, least, second = best_action(weights, learner.probabilities, tables, state, old)
            if action != learner.policy[state] or leaders.safe_until[state] == -np.inf:
                pair = np.uint64(state * tables.n_actions + action)
                learner.policy[state], leaders.weights[state] = action, weights[pair]
                row, lane = state // PAIR_LANES, state % PAIR_LANES
                for k in range(tables.n_slots):
                    leaders.successors[row, k, lane] = tables.successors[pair, k]
                    leaders.probabilities[row, k, lane] = learner.probabilities[pair, k]
            new[state] = min(tables.rules.c_to, least)
            rounding = _ROUNDING * (abs(least) + drift + 1)
            leaders.safe_until[state] = drift + (second - least) - rounding


def _new_leaders(tables: SspTables, values: Floats) -> _Leaders:
    is_ordinary = np.arange(len(values)) < tables.n_states
    is_ordinary[[tables.goal, tables.crash]] = False
    shape = len(values) // PAIR_LANES, tables.n_slots, PAIR_LANES
    return _Leaders(
        safe_until=np.pad(
            np.where(is_ordinary, -np.inf, np.inf), (0, _SCANNED), constant_values=np.inf
        ),
        caps=np.where(is_ordinary, tables.rules.c_to, values),
        weights=values.copy(),
        successors=np.zeros(shape, np.uint32),
        probabilities=np.zeros(shape),
    )


def new_ovi(
    setup: LearnerSetup,
    beta: float,
    delta: float,
    learn_transitions: bool,
    tolerance: float,
    max_sweeps: int,
) -> OviLearner:
    tables = setup.tables
    estimates = new_estimates(tables, beta, delta, setup.episodes)
    dearest = max(tables.rules.c_to, tables.rules.c_crash, tables.cost.max())
    unavailable = _UNAVAILABLE * max(dearest / _USUAL_PENALTY, 1.0)
    estimates.weights[~tables.available] = unavailable
    counted = len(tables.cost) if learn_transitions else 0
    values = np.pad(starting_values(tables, 0.0), (0, -tables.n_states % PAIR_LANES))
    return OviLearner(
        tables=tables,
        counters=setup.counters,
        estimates=estimates,
        probabilities=tables.probabilities.copy(),
        slot_counts=np.zeros((counted, tables.n_slots), np.int64),
        values=np.stack([values, values]),
        policy=np.zeros(tables.n_states, np.int16),
        leaders=_new_leaders(tables, values),
        drift=np.zeros(1),
        tolerance=tolerance,
        max_sweeps=max_sweeps,
        unavailable=float(unavailable),
    )
