"""Cheap bounds on a POMDP's value, as one vector over states for each first action.

Below, the blind policies repeat one action, whatever they observe:

    Q(s, a) ← r(s, a) + γ Σₛ' T(s' | s, a) Q(s', a)

Above, the fast informed bound lets the agent see each state one step late:

    Q(s, a) ← r(s, a) + γ Σₒ maxₐ' Σₛ' T(s' | s, a) O(o | a, s') Q(s', a')

Both are from Hauskrecht, "Value-function approximations for partially observable Markov decision
processes", JAIR 13, 2000. An unavailable pair has a reward of -∞.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.kernels import Indices, frozen, kernel

_BLIND, _INFORMED, _FULLY_OBSERVED = range(3)
_RELATIVE_ERROR = 1e-10
# In multiplications. Past these the iteration stops, and a looser bound stands for the rest.
_MOST_WORK = 2e9
_MOST_SWEEPS = 50_000
_FEWEST_INFORMED_SWEEPS = 150


class Bounds(NamedTuple):
    """On an expected return."""

    lower: float
    upper: float


class SparseRows(NamedTuple):
    """A CSR matrix: row r has the entries from `starts[r]` up to `starts[r + 1]`."""

    starts: Indices
    columns: Indices
    chances: Floats


class SparseModel(NamedTuple):
    """A POMDP's arrays for kernels that sum over outcomes. Row s · A + a is the pair (s, a).

    Attributes:
        moves: By pair. A row lacks its chance of ending the episode.
        sensor: By the pair of the state reached.
        rewards: (S, A), with -∞ where a pair is unavailable.
    """

    moves: SparseRows
    sensor: SparseRows
    rewards: Floats
    n_observations: int
    gamma: float
    can_end: bool


def sparse_model(model: Pomdp) -> SparseModel:
    mdp = model.mdp
    moves = mdp.transitions
    if not moves.data.all():
        # A stored 0 times a value of -∞ would be NaN.
        moves = moves.copy()
        moves.eliminate_zeros()
    return SparseModel(
        _sparse_rows(moves),
        _sparse_rows(model.sensor),
        frozen(np.where(mdp.available, mdp.rewards, -np.inf), np.float64),
        model.n_observations,
        mdp.gamma,
        can_end=mdp.endings is not None,
    )


def _sparse_rows(matrix: Any) -> SparseRows:
    starts, columns = (x.astype(np.int32, copy=False) for x in (matrix.indptr, matrix.indices))
    return SparseRows(
        frozen(starts.view(np.uint32), np.uint32),
        frozen(columns.view(np.uint32), np.uint32),
        frozen(matrix.data, np.float64),
    )


def total_weight(gamma: float, steps: float) -> float:
    """1 + γ + γ² + …, to this many terms."""
    return steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)


def worst_return(model: SparseModel, steps: float) -> float:
    """What any legal play earns at least, in this many steps."""
    least = model.rewards[model.rewards > -np.inf].min(initial=0.0 if model.can_end else np.inf)
    return float(least * total_weight(model.gamma, steps))


def blind_values(model: SparseModel, steps: float) -> Floats:
    """(S, A): lower bounds on the return of repeating each action for this many steps, or ∞."""
    return _iterate(model, steps, _BLIND, _sweep_cost(model))


def informed_values(model: SparseModel, steps: float) -> Floats:
    """(S, A): upper bounds, whose mean under a belief bounds the value of each first action.

    Where the fast informed bound would take too long, these are the fully observed values.
    """
    n_actions, successors = model.rewards.shape[1], np.diff(model.moves.starts)
    readings = len(model.sensor.columns) / model.rewards.size
    cost = _sweep_cost(model) + successors[successors > 1].sum() * readings * n_actions
    if cost * min(steps, _FEWEST_INFORMED_SWEEPS) > _MOST_WORK:
        return _iterate(model, steps, _FULLY_OBSERVED, _sweep_cost(model))
    return _iterate(model, steps, _INFORMED, cost)


def _sweep_cost(model: SparseModel) -> int:
    return len(model.moves.columns) + model.rewards.size


def _iterate(model: SparseModel, steps: float, rule: int, cost: float) -> Floats:
    """Backward induction from 0, which may stop early.

    If a sweep changed every value by between `low` and `high`, then the next changes each by
    between γ · `low` and γ · `high`, so the sweeps that are left out are bounded by a sum.
    """
    q, before = np.zeros(model.rewards.shape), np.zeros(model.rewards.shape)
    changes = np.empty((3, len(q[0])))
    most, done = min(_MOST_SWEEPS, math.ceil(_MOST_WORK / cost)), 0
    while True:
        q, before, done = before, q, done + 1
        _sweep(model, rule, before, q, changes)
        if done == steps or not model.gamma:
            return q
        low, high, size = changes if rule == _BLIND else (changes[0].min(), *changes[1:].max(1))
        rest = model.gamma * total_weight(model.gamma, steps - done)
        if done == most or np.all(high <= low + _RELATIVE_ERROR * size / rest):
            change = low if rule == _BLIND else high
            return q + rest * np.where(change == np.inf, 0.0, change)


@kernel
def _sweep(model: SparseModel, rule: int, before: Floats, q: Floats, changes: Floats) -> None:
    """One step back from `before` into `q`.

    Args:
        changes: (3, A). Gets each action's lowest and highest change, and its largest |value|.
    """
    moves, sensor = model.moves, model.sensor
    n_states, n_actions = q.shape
    best = np.full(n_states, -np.inf)
    for state in range(n_states if rule != _BLIND else 0):
        for action in range(n_actions):
            best[state] = max(best[state], before[state, action])
    sums = np.zeros((model.n_observations if rule == _INFORMED else 0, n_actions))
    seen, is_seen = np.empty(len(sums), np.uint32), np.zeros(len(sums), np.bool_)
    for action in range(n_actions):
        # An episode that has ended earns 0 in every further step.
        changes[0, action] = 0.0 if model.can_end else np.inf
        changes[1, action], changes[2, action] = -changes[0, action], 0.0
    for state in range(n_states):
        for action in range(n_actions):
            pair, future, n_seen = state * n_actions + action, 0.0, 0
            first, stop = moves.starts[pair], moves.starts[pair + 1]
            for entry in range(first, stop):
                reached, chance = moves.columns[entry], moves.chances[entry]
                if rule == _BLIND:
                    future += chance * before[reached, action]
                elif rule == _FULLY_OBSERVED or stop - first == 1:
                    future += chance * best[reached]
                else:
                    row = reached * n_actions + action
                    for reading in range(sensor.starts[row], sensor.starts[row + 1]):
                        observation = sensor.columns[reading]
                        if not is_seen[observation]:
                            is_seen[observation], seen[n_seen] = True, observation
                            n_seen += 1
                        weight = chance * sensor.chances[reading]
                        for second in range(n_actions):
                            sums[observation, second] += weight * before[reached, second]
            for place in range(n_seen):
                observation, most = seen[place], -np.inf
                for second in range(n_actions):
                    most = max(most, sums[observation, second])
                    sums[observation, second] = 0.0
                future, is_seen[observation] = future + most, False
            q[state, action] = value = model.rewards[state, action] + model.gamma * future
            if before[state, action] > -np.inf:
                changes[0, action] = min(changes[0, action], value - before[state, action])
                changes[1, action] = max(changes[1, action], value - before[state, action])
            if value > -np.inf:
                changes[2, action] = max(changes[2, action], abs(value))
