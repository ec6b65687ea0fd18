"""Total reward, with a discount of 1.

A set of states that can be roamed for ever at no reward is first merged into one state that may
stop, for 0. In a bounded problem, whatever still goes on for ever then loses without limit, so the
Bellman equation has one solution and some optimal policy ends. A state from which no policy is sure
to end is worth -∞.

The error bound comes from a count of steps. Let δ bound the Bellman residual of V, and let W fall
by at least 1 in expectation under every row whose Q-value is within τ of V. If δW ≤ τ, then a
backup cannot raise V + δW, and the greedy policy earns at least V - δW. So |V - V*| ≤ δW.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from plansweep.errors import UnboundedError
from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import frozen
from plansweep.solvers.mdp.linear import improve, policy_values
from plansweep.solvers.mdp.rows import (
    Rows,
    backups,
    first_best,
    matrix_of,
    new_rows,
    scale_of,
)
from plansweep.solvers.mdp.structure import Mask, Structure
from plansweep.solvers.mdp.sweeping import Sweeper

# As a Sweeper's factors, these measure the largest rise plus the largest fall.
RESIDUAL = (0.0, 1.0)
_WAY_OUT = "Use a discount below 1, or a finite horizon."
_STEP_SWEEPS, _STEP_ITERATIONS = 20, 100_000


def _with_stops(rows: Rows, kept: Any, owners: Any, numbers: Any, stops: Any) -> tuple[Rows, Any]:
    """The `kept` rows, and one that ends the episode for 0 at each of the states `stops`.

    State s becomes `numbers[s]`, and `owners` are in that numbering. Also returns each new row's
    old number, or -1 for a stop.
    """
    n_states, matrix = numbers.max() + 1, matrix_of(rows)[kept]
    edges = np.append(matrix.indptr, [matrix.nnz] * len(stops))
    shape = len(kept) + len(stops), n_states
    matrix = sparse.csr_array((matrix.data, numbers[matrix.indices], edges), shape)
    states = np.append(owners[kept], stops)
    order = np.argsort(states, kind="stable")
    rewards = np.append(rows.rewards[kept], np.zeros(len(stops)))[order]
    first = np.searchsorted(states[order], range(n_states + 1))
    return new_rows(first, matrix[order], rewards), np.append(kept, [-1] * len(stops))[order]


class Undiscounted:
    """A problem with its free loops merged.

    Attributes:
        rows: Those of the merged problem.
        merged: Each original state's number in it.
        ending_policy: A row for each merged state, with which every episode ends.
        has_dead_ends: Whether there is no such policy. Only `safe_rows` is then of use.
    """

    def __init__(self, rows: Rows, state_name: Callable[[Any], str]) -> None:
        self._state_name, self._original = state_name, Structure(rows)
        self._free, self.merged = self._original.end_components(rows.rewards == 0)
        self._origins: Any = None
        if self._free.any():
            self._structure = Structure(self._merge(rows))
        else:
            self._structure, self.merged = self._original, np.arange(len(self.merged))
        self.rows = self._structure.rows
        self.scale = scale_of(self.rows, 1.0)
        self.ending_policy = self._structure.routes(self._structure.usable, self._structure.exits)
        self.has_dead_ends = bool(self.ending_policy.min() < 0)

    def safe_rows(self) -> Any:
        """The original rows after which the episode can be sure to end. All others lose for ever.

        That they lose is checked on a copy in which every state may also give up, for 0.
        """
        original = self._original
        if self.may_gain_for_ever():
            usable, owners = np.flatnonzero(original.usable), original.owners
            states = np.arange(len(self.merged))
            lenient = Undiscounted(
                _with_stops(original.rows, usable, owners, states, states)[0], self._state_name
            )
            lenient.refuse_even_loops(lenient.improve(2**62)[0])
        return np.flatnonzero(original.surely_reaching(original.exits | self._free))

    def _merge(self, rows: Rows) -> Rows:
        owners = self.merged[self._original.owners]
        kept = np.flatnonzero(self._original.usable & ~self._free)
        stops = np.unique(owners[self._free])
        merged_rows, self._origins = _with_stops(rows, kept, owners, self.merged, stops)
        return merged_rows

    def may_gain_for_ever(self) -> bool:
        """False if the graph alone shows that no policy can."""
        gains = self.rows.rewards > 0
        return bool(
            gains.any() and gains[self._structure.end_components(self._structure.usable)[0]].any()
        )

    def improve(self, limit: int) -> tuple[Floats, int]:
        """Policy iteration. It reaches a policy that never ends only by way of a gaining loop."""

        def vet(chosen: Any) -> None:
            played = np.zeros(len(self.rows.rewards), bool)
            played[chosen] = True
            self._refuse_loops(played, "unbounded: rewards can be collected for ever")

        return improve(self.rows, self.ending_policy, 1.0, self.scale, limit, vet)

    def refuse_even_loops(self, values: Floats) -> None:
        """At the optimum, a loop of best rows has rewards that cancel, and so no total."""
        gaps = backups(self.rows, 1.0, values) - values[self._structure.owners]
        fault = "unbounded or undefined: rewards that cancel out can go on for ever"
        self._refuse_loops(gaps >= -16 * self.scale.noise(values), fault)

    def _refuse_loops(self, allowed: Mask, fault: str) -> None:
        if self._structure.endless(allowed).any():
            looping, _ = self._structure.end_components(allowed)
            state = np.argmax(self.merged == self._structure.owners[looping.argmax()])
            raise UnboundedError(
                f"The total reward is {fault}, in a loop through state {self._state_name(state)}. "
                f"{_WAY_OUT}"
            )

    def error_bound(self, values: Floats, within: float) -> tuple[float, float]:
        """The residual δ, and δW from the rows `within` of the best, or else infinity."""
        q = backups(self.rows, 1.0, values)
        chosen, best = first_best(self.rows, q, 0.0)
        noise = self.scale.noise(values)
        residual = np.abs(best - values).max() + noise
        near = q - values[self._structure.owners] >= -3 * max(within, residual)
        if self._structure.endless(near).any():
            return residual, np.inf
        counting = self.rows._replace(rewards=frozen(np.where(near, 1.0, -np.inf), np.float64))
        scale = self.scale._replace(reward=1.0)
        first = policy_values(counting, chosen, 1.0, scale)
        steps = Sweeper(counting, 1.0, scale, first, _STEP_SWEEPS)
        steps.run(RESIDUAL, 0.5, _STEP_ITERATIONS)
        fall = 1 - max(steps.changes[1], 0.0) - 2 * scale.noise(steps.values)
        return residual, residual * steps.values.max() / fall if fall > 0 else np.inf

    def original_rows(self, chosen: Any) -> Any:
        """A merged policy's row for each original state. A free loop's states make for its exit."""
        if self._origins is None:
            return chosen
        origins, original = self._origins[chosen], self._original
        targets = self._free & (origins < 0)[self.merged[original.owners]]
        targets[origins[origins >= 0]] = True
        return original.routes(self._free, targets)
