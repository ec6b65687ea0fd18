"""The exact Bayes filter: b'(s') ∝ P(o | a, s') Σ b(s) P(s' | s, a)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plansweep.errors import ImpossibleObservationError, InputError
from plansweep.problems.checks import Floats, integer
from plansweep.problems.mdp.model import distribution
from plansweep.problems.pomdp.model import NO_OBSERVATION, Pomdp
from plansweep.solvers.kernels import helper, kernel
from plansweep.solvers.pomdp.tables import Rows, Tables, tables_of


@helper
def _chance(rows: Rows, row: Any, column: int) -> float:
    low, high = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if rows.columns[middle] <= column else (low, middle)
    return rows.chances[low] if rows.columns[low] == column else 0.0


@kernel
def condition(belief: Floats, sensor: Rows, stride: int, offset: int, observation: int) -> float:
    """Weigh each state s by row s · stride + offset, in place. Returns the reading's chance."""
    total = 0.0
    for state in range(len(belief)):
        if belief[state]:
            belief[state] *= _chance(sensor, state * stride + offset, observation)
            total += belief[state]
    if total:
        for state in range(len(belief)):
            belief[state] /= total
    return total


@kernel
def update(tables: Tables, belief: Floats, action: int, observation: int, into: Floats) -> float:
    """The next belief, given that the episode goes on. Returns the observation's chance."""
    moves = tables.moves
    into[:] = 0.0
    for state in range(len(belief)):
        if belief[state]:
            pair = state * tables.n_actions + action
            for entry in range(moves.starts[pair], moves.starts[pair + 1]):
                if moves.columns[entry] >= 0:
                    into[moves.columns[entry]] += belief[state] * moves.chances[entry]
    return condition(into, tables.sensor, tables.n_actions, action, observation)


@kernel
def spread(belief: Floats) -> tuple[float, int]:
    """The entropy in nats, and how many states are possible."""
    entropy, support = 0.0, 0
    for chance in belief:
        if chance:
            entropy -= chance * math.log(chance)
            support += 1
    return entropy, support


class BayesFilter:
    """A model's filter, for Python. Beliefs are arrays of S probabilities.

    Actions and observations are numbers, or names if the model has them.
    """

    def __init__(self, model: Pomdp) -> None:
        self.model, self._tables = model, tables_of(model)

    def start(self, observation: Any = NO_OBSERVATION) -> Floats:
        """The prior, or what the model's first reading makes of it."""
        belief = self.model.mdp.start.copy()
        if observation == NO_OBSERVATION:
            return belief
        if self.model.first_reading is None:
            raise InputError("This model makes no reading before the first action.")
        if not condition(belief, self._tables.first_reading, 1, 0, self._seen(observation)):
            raise ImpossibleObservationError(f"No start can give the observation {observation!r}.")
        return belief

    def update(self, belief: Any, action: Any, observation: Any) -> Floats:
        model, after = self.model, np.empty(self.model.n_states)
        before = distribution(belief, model.n_states, "belief")
        played = _number_of("action", action, model.mdp.actions, model.n_actions)
        if not update(self._tables, before, played, self._seen(observation), after):
            raise ImpossibleObservationError(
                f"The observation {observation!r} is impossible after the action {action!r}: "
                "no state that the belief allows can give it."
            )
        return after

    def _seen(self, observation: Any) -> int:
        model = self.model
        return _number_of("observation", observation, model.observations, model.n_observations)


def entropy(belief: Any) -> float:
    """In nats."""
    return spread(distribution(belief, len(belief), "belief"))[0]


def _number_of(noun: str, item: Any, names: Sequence[Any] | None, count: int) -> int:
    if not isinstance(item, str):
        return integer(noun, item, most=count - 1)
    if item not in (names or ()):
        raise InputError(f"The model has no {noun} named {item!r}.")
    return list(names or ()).index(item)
