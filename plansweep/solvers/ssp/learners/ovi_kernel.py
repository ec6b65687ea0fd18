"""Optimistic value iteration.

A sweep backs up only a state's best action while that is certain to be still the best. Between
two sweeps, no action can gain on another by more than the span of the values' changes, so the
running sum of those spans, the *drift*, says when a lead may have closed. The values are those
of full backups, bit for bit, and the work is counted as for full backups.
"""

from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import helper, kernel
from plansweep.solvers.ssp.episodes import Trajectory
from plansweep.solvers.ssp.learners.estimates import Estimates, new_estimates, observe
from plansweep.solvers.ssp.setup import LearnerSetup
from plansweep.solvers.ssp.tables import (
    Ints,
    Policy,
    SspTables,
    best_action,
    expectation,
    is_sink,
    starting_values,
)

# The weight of an unavailable pair, which grows with penalties or costs past the usual.
_UNAVAILABLE, _USUAL_PENALTY = 1e6, 1e4
# Allowances for probabilities that sum to nearly 1, and for rounding.
_SPAN_SLACK, _ROUNDING = 1 + 1e-6, 1e-10


class OviLearner(NamedTuple):
    """One trial's state.

    Attributes:
        values: (2, N), which sweeps read and write in turn. Between plans, row 0 is the newest.
        safe_until: For each state, the drift up to which `policy` holds its best action.
        slot_counts: By pair and slot; empty unless transitions are learned.
    """

    tables: SspTables
    counters: Any
    estimates: Estimates
    probabilities: Floats
    slot_counts: Ints
    values: Floats
    policy: Policy
    safe_until: Floats
    drift: Floats
    tolerance: float
    max_sweeps: int
    unavailable: float

    @kernel
    def plan(self) -> Policy:
        tables, weights, c_to = self.tables, self.estimates.weights, self.tables.rules.c_to
        drift, sweeps = self.drift[0], 0
        while sweeps < self.max_sweeps:
            old, new = self.values[sweeps % 2], self.values[1 - sweeps % 2]
            rise = fall = 0.0
            for state in range(tables.n_states):
                if drift < self.safe_until[state]:
                    pair = np.uint64(state * tables.n_actions + self.policy[state])
                    q = expectation(weights[pair], self.probabilities, tables.successors, pair, old)
                elif is_sink(tables, state):
                    continue
                else:
                    q = _choose(self, state, old, drift)
                new[state] = min(c_to, q)
                rise, fall = max(rise, new[state] - old[state]), max(fall, old[state] - new[state])
            drift += (rise + fall) * _SPAN_SLACK
            sweeps += 1
            if max(rise, fall) < self.tolerance:
                break
        newest = self.values[sweeps % 2]
        for state in range(tables.n_states):
            self.values[0, state] = newest[state]
            if drift >= self.safe_until[state] and not is_sink(tables, state):
                _choose(self, state, newest, drift)
        self.drift[0] = drift
        self.counters["sweeps"] += sweeps
        self.counters["work"] += (sweeps + 1) * len(weights) * tables.n_slots
        return self.policy

    @kernel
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
            self.safe_until[state] = -np.inf


@helper
def _choose(learner: OviLearner, state: int, values: Floats, drift: float) -> float:
    """Back up every action of a state, and note for how long its best will stay ahead."""
    action, least, second = best_action(
        learner.estimates.weights, learner.probabilities, learner.tables, state, values
    )
    learner.policy[state] = action
    learner.safe_until[state] = drift + (second - least) - _ROUNDING * (abs(least) + drift + 1)
    return least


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
    largest = max(tables.rules.c_to, tables.rules.c_crash, tables.cost.max())
    unavailable = _UNAVAILABLE * max(largest / _USUAL_PENALTY, 1.0)
    estimates.weights[~tables.available] = unavailable
    counted = len(tables.cost) if learn_transitions else 0
    return OviLearner(
        tables=tables,
        counters=setup.counters,
        estimates=estimates,
        probabilities=tables.probabilities.copy(),
        slot_counts=np.zeros((counted, tables.n_slots), np.int64),
        values=np.stack([starting_values(tables, 0.0)] * 2),
        policy=np.zeros(tables.n_states, np.int16),
        safe_until=np.full(tables.n_states, -np.inf),
        drift=np.zeros(1),
        tolerance=tolerance,
        max_sweeps=max_sweeps,
        unavailable=float(unavailable),
    )
