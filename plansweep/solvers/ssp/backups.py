"""Kernels of exact evaluation: `horizon` synchronous sweeps, with the sinks' values held."""

from functools import partial

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import kernel
from plansweep.solvers.ssp.tables import SLOT_GROUP, Policy, SspTables, best_action, is_sink

# Sweeps of fixed policies stop once no value can still move by this much, or less where
# steps may cost less than usual.
SETTLED = 1e-10
_SWEEPS_BETWEEN_CHECKS = 8
# A chance so small that dropping it at every state and step changes no result.
_NEGLIGIBLE = 1e-24


@kernel
def optimise(tables: SspTables, values: Floats, policy: Policy) -> Floats:
    """The optimal values, from the first `values`. Fills in the policy that is greedy on them."""
    new = values.copy()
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
    return values


@kernel
def _pairs_played(tables: SspTables, policies: Policy) -> np.ndarray:
    """(state, action) for each action that some lane plays at an ordinary state."""
    played = np.empty((len(policies) * min(policies.shape[1], tables.n_actions), 2), np.uint32)
    last_state = np.full(tables.n_actions, -1)
    count = 0
    for state in range(len(policies)):
        for action in policies[state]:
            if last_state[action] != state and not is_sink(tables, state):
                last_state[action] = state
                played[count, 0], played[count, 1] = state, action
                count += 1
    return played[:count]


@partial(kernel, fastmath={"contract", "reassoc", "nnan", "nsz"})
def follow(
    tables: SspTables, cost: Floats, policies: Policy, values: Floats, new: Floats
) -> Floats:
    """The values of many policies at once. All three arrays are (N, lanes), and the last
    two both hold the first values.

    Policies of one trial mostly agree, so each action that any of them plays is backed up across
    all lanes, as one vector loop, and kept in those that play it.
    """
    played, lanes = _pairs_played(tables, policies), values.shape[1]
    probabilities, successors = tables.probabilities, tables.successors
    for sweep in range(1, tables.rules.horizon + 1):
        for i in range(len(played)):
            state, action = played[i, 0], np.int16(played[i, 1])
            pair = np.uint64(state * tables.n_actions + action)
            for k in range(0, probabilities.shape[1], SLOT_GROUP):
                p0, p1 = probabilities[pair, k], probabilities[pair, k + 1]
                p2, p3 = probabilities[pair, k + 2], probabilities[pair, k + 3]
                s0, s1 = successors[pair, k], successors[pair, k + 1]
                s2, s3 = successors[pair, k + 2], successors[pair, k + 3]
                step_cost = cost[pair]
                for lane in range(lanes):
                    old = new[state, lane]
                    q = (old if k else step_cost) + p0 * values[s0, lane] + p1 * values[s1, lane]
                    q += p2 * values[s2, lane] + p3 * values[s3, lane]
                    new[state, lane] = q if policies[state, lane] == action else old
        values, new = new, values
        if sweep % _SWEEPS_BETWEEN_CHECKS == 0:
            unit = min(4 * tables.rules.c_min, 1.0)
            allowed = SETTLED * unit / max(tables.rules.horizon - sweep, 1)
            if not _differ(values.ravel(), new.ravel(), allowed):
                break
    return values


@kernel
def _differ(a: Floats, b: Floats, allowed: float) -> bool:
    for i in range(len(a)):  # noqa: SIM110
        if abs(a[i] - b[i]) >= allowed:
            return True
    return False


@kernel
def flow(tables: SspTables, policy: Policy) -> tuple[float, float, float]:
    """Push the start's chance forward for `horizon` steps.

    Returns the expected step costs, and the chances of being at the goal and at the crash sink.
    """
    chance, ahead = np.zeros(tables.n_states), np.zeros(tables.n_states)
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
