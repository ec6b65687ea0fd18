"""Kernels of exact evaluation: `horizon` synchronous sweeps, with the sinks' values held."""

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import in_place_kernel
from plansweep.solvers.ssp.tables import Policy, SspTables, best_action, is_sink

# A chance so small that dropping it at every state and step changes no result.
_NEGLIGIBLE = 1e-24


@in_place_kernel
def optimise(tables: SspTables, values: Floats, new: Floats, policy: Policy) -> int:
    """Sweep V ← min over actions of c̄ + E[V], and fill in the policy that is greedy on the result.

    `values` and `new` both hold the first values. Returns which of them, 0 or 1, holds the last.
    """
    for sweep in range(tables.rules.horizon + 1):
        moved = False
        for state in range(tables.n_states):
            if not is_sink(tables, state):
                best = best_action(tables.cost, tables.probabilities, tables, state, values)
                policy[state], new[state] = best[0], best[1]
                moved |= new[state] != values[state]
        if sweep == tables.rules.horizon or not moved:
            break
        values, new = new, values
    return sweep % 2


@in_place_kernel
def flow(
    tables: SspTables, policy: Policy, chance: Floats, ahead: Floats
) -> tuple[float, float, float]:
    """Push the start's chance forward for `horizon` steps, through two arrays of zeros, (N,).

    Returns the expected step costs, and the chances of being at the goal and at the crash sink.
    """
    chance[tables.start], total = 1.0, 0.0
    for _ in range(tables.rules.horizon):
        for state in range(tables.n_states):
            mass, chance[state] = chance[state], 0.0
            if mass > _NEGLIGIBLE:
                pair = np.uint64(state * tables.n_actions + policy[state])
                total += mass * tables.cost[pair]
                for k in range(tables.n_slots):
                    ahead[tables.successors[pair, k]] += mass * tables.probabilities[pair, k]
        chance, ahead = ahead, chance
    return total, chance[tables.goal], chance[tables.crash]
