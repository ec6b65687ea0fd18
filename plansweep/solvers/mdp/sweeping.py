"""Value iteration and modified policy iteration, as one compiled loop.

An iteration backs up every state, V ← max over rows of r + γ · E[V], and then evaluates the policy
of those best rows by some sweeps, V ← r + γ · E[V]. `leaders.py` says what makes both quick.
"""

from typing import Any

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import helper, in_place_kernel
from plansweep.solvers.lanes import change_range, largest_size
from plansweep.solvers.mdp.leaders import (
    CHUNK,
    LANES,
    Leaders,
    Rivals,
    challenge,
    first_leaders,
    follow,
)
from plansweep.solvers.mdp.rows import Rows, Scale, backup

# Sweeps that evaluate a policy stop once their changes are this share of those of its choice, over
# the number of actions: the more there are, the more a choice costs beside a sweep.
_EVALUATED = 0.2
# The changes of this many such sweeps are measured, and after them those of one in so many.
_ALWAYS_MEASURED = 6
# No tie is wider than this share of the largest reward, so a loose tolerance is still greedy.
_WIDEST_TIE = 2e-6
# Entries to visit before returning to Python, where Ctrl-C is seen.
_WORK_AT_ONCE = 2**30


class Sweeper:
    """Sweeps from some first values.

    Attributes:
        changes: The least and the greatest change that the last sweep made to a value.
    """

    def __init__(self, rows: Rows, gamma: float, scale: Scale, values: Floats, sweeps: int) -> None:
        self._rows, self._gamma, self._scale, self._sweeps = rows, gamma, scale, sweeps
        self._n_states, (self._leaders, self._rivals) = len(values), first_leaders(rows)
        values = np.append(values, np.full(-len(values) % LANES, values[0]))
        # Sweeps use the first two in turn. The third holds the values before an evaluation.
        self._buffers, self._newest = np.tile(values, (3, 1)), 0
        self._rise = float(_risen(0.0, values.max(), scale, scale.noise(values)))
        self.changes, self.iterations = (-np.inf, np.inf), 0

    @property
    def values(self) -> Floats:
        return self._buffers[self._newest, : self._n_states]

    def run(self, factors: tuple[float, float], target: float, limit: int) -> bool:
        """Iterate until `bracket` of the changes is no wider than `target`, or rounding is all
        that is left of them. False if `limit` iterations in all have been made first.
        """
        at_once = max(_WORK_AT_ONCE // ((len(self._rows.data) + 50) * (1 + self._sweeps)), 1)
        while self.iterations < limit:
            made, done, self._newest, self._rise, self.changes = _iterate(
                *(self._rows, self._leaders, self._rivals, self._gamma, self._scale, self._sweeps),
                *(self._buffers, self._newest, self._rise),
                *(factors, target, min(at_once, limit - self.iterations)),
            )
            self.iterations += made
            if done:
                return True
        return False

    def greedy(self, error: float) -> Any:
        """Each state's first row that values with this much error cannot tell from its best."""
        scale = self._scale
        tie = min(2 * error, _WIDEST_TIE * scale.reward) if np.isfinite(error) else 0.0
        tie += 2 * scale.noise(self.values)
        chosen, floors = self._leaders.row.astype(np.int32), np.empty_like(self._buffers[0])
        follow(self._leaders, self._gamma, self._buffers[self._newest], floors)
        may_tie = self._rivals.highest >= floors[: self._n_states] - tie - self._rise
        _break_ties(self._rows, np.flatnonzero(may_tie), self._gamma, self.values, tie, chosen)
        return chosen

    def shift(self, amount: float) -> None:
        """Add a number to every value."""
        self._buffers[self._newest] += amount
        self._rise = float(_risen(self._rise, amount, self._scale, self._scale.noise(self.values)))


@helper
def bracket(changes: tuple[float, float], factors: tuple[float, float]) -> tuple[float, float]:
    """The range of a change times a factor, given the range of each. Factors are not negative."""
    (low, high), (least, most) = changes, factors
    return low * (most if low < 0 else least), high * (most if high > 0 else least)


@helper
def _width(changes: tuple[float, float], factors: tuple[float, float]) -> float:
    low, high = bracket(changes, factors)
    return high - low


@helper
def _changes(old: Floats, new: Floats, n_states: int) -> tuple[float, float]:
    """The least and the greatest change. The padding is made to repeat state 0."""
    for spare in range(n_states, len(new)):
        old[spare], new[spare] = old[0], new[0]
    return change_range(old, new)


@helper
def _risen(rise: float, greatest_change: float, scale: Scale, noise: float) -> float:
    """The rise after values have changed. It covers a backup's rounding, and its own."""
    step = bracket((greatest_change, greatest_change), (scale.least, scale.most))[1]
    return rise + step + 4 * noise + (abs(rise) + abs(step)) * 1e-15


@in_place_kernel
def _iterate(
    rows: Rows,
    leaders: Leaders,
    rivals: Rivals,
    gamma: float,
    scale: Scale,
    sweeps: int,
    buffers: Floats,
    newest: int,
    rise: float,
    factors: tuple[float, float],
    target: float,
    count: int,
) -> tuple[int, bool, int, float, tuple[float, float]]:
    """Make up to `count` iterations.

    Returns how many, whether the target was met, the newest buffer, the rise and the last changes.
    """
    n_states, before = len(leaders.row), buffers[2]
    evaluated = _EVALUATED * n_states / len(rows.rewards)
    for made in range(1, count + 1):
        old, new, newest = buffers[newest], buffers[1 - newest], 1 - newest
        follow(leaders, gamma, old, new)
        for first in range(0, n_states, CHUNK):
            challenge(rows, leaders, rivals, first, gamma, rise, old, new)
        changes = _changes(old, new, n_states)
        noise = scale.rounding * (scale.reward + largest_size(new))
        rise = _risen(rise, changes[1], scale, noise)
        done = _width(changes, factors) <= max(target, noise * factors[1])
        if done or made == count:
            return made, done, newest, rise, changes
        if sweeps:
            enough = max(evaluated * _width(changes, factors), target / 2)
            for state in range(len(new)):
                before[state] = new[state]
            for sweep in range(sweeps):
                old, new, newest = new, old, 1 - newest
                follow(leaders, gamma, old, new)
                is_measured = sweep < _ALWAYS_MEASURED or sweep % _ALWAYS_MEASURED == 0
                if is_measured and _width(_changes(old, new, n_states), factors) <= enough:
                    break
            changes = _changes(before, new, n_states)
            noise += scale.rounding * max(-changes[0], changes[1])
            rise = _risen(rise, changes[1], scale, noise)
    return 0, False, newest, rise, (-np.inf, np.inf)


@in_place_kernel
def _break_ties(
    rows: Rows, states: Any, gamma: float, values: Floats, tie: float, chosen: Any
) -> None:
    """For each of these states, choose the first row within `tie` of the best."""
    for state in states:
        top = -np.inf
        for row in range(rows.first[state + 1] - 1, np.int64(rows.first[state]) - 1, -1):
            q = backup(rows, row, gamma, values)
            top = max(top, q)
            if q >= top - tie:
                chosen[state] = row
