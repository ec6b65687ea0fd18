"""POMCP, planned afresh at each step. Each simulation adds one history to the tree.

An action's value at a history h is prior(h, a) / N(h) + earned(h, a) / n(h, a).

With rollouts, `prior` is 0 and `earned` sums rewards and what follows them. With the fully observed
values, all is counted relative to them: `prior` sums Q(s, a) - V(s) over every state that reaches
h, whichever action it takes there, `earned` sums what follows, and a new history is worth 0. That
ranks actions as the plain sum does, without the noise of the rewards along the way.

A state that reaches a history gives a prior of -∞ to the actions that are unavailable in it.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats
from plansweep.problems.splitmix import GAMMA
from plansweep.solvers.kernels import frozen, helper, inlined_kernel, kernel
from plansweep.solvers.pomdp.setup import Setup
from plansweep.solvers.pomdp.tables import (
    Tables,
    below,
    draw,
    fill_alias,
    from_slots,
    is_legal,
    model_step,
)
from plansweep.solvers.stream import Stream, word

# `next` is the action that the next simulation will take there.
_HISTORY = np.dtype([("visits", np.uint32), ("next", np.uint32), ("total", np.float64)], align=True)
_EDGE = np.dtype([("prior", np.float64), ("earned", np.float64), ("visits", np.uint64)], align=True)
_INVERSE, _DOUBT, _ROOT_LOG = range(3)
_KEY, _CHILD = range(2)
_STEP = np.dtype([("history", np.uint64), ("action", np.uint64), ("reward", np.float64)])
_UNTRIED = 1e200


class Tree(NamedTuple):
    """History 0 is the root.

    Attributes:
        edges: (sims + 1, A).
        links: A hash table from (history, action, observation) to the next history, so that
            memory does not grow with the number of observations. Child 0 marks a free slot.
        path: The current simulation's steps in the tree.
    """

    histories: NDArray[Any]
    edges: NDArray[Any]
    links: NDArray[Any]
    path: NDArray[Any]


class PomcpPlayer(NamedTuple):
    """The search's inputs and its tree.

    Attributes:
        advantages: Q - V by steps left and by pair, or empty for rollouts.
        clock: The steps left in the episode, past which no simulation looks.
        factors: By number of visits.
    """

    tables: Tables
    advantages: Floats
    clock: NDArray[np.int64]
    sims: int
    depth: int
    cucb: float
    best_backup: bool
    by_visits: bool
    factors: Floats
    tree: Tree
    stream: Stream
    counters: Any

    @kernel
    def act(self, belief: Floats, observation: int) -> int:
        support = np.flatnonzero(belief).astype(np.int32)
        states = np.empty((len(support), 3), np.int32)
        fill_alias(support, belief[support], np.empty(len(support), np.int64), states)
        steps = _search(self, states)
        self.counters["model_steps"] += steps
        self.counters["work"] += steps
        return _choose(self, belief)


def new_pomcp(
    setup: Setup, *, sims: int, depth: int, cucb: float | None, leaf: str, backup: str, choice: str
) -> PomcpPlayer:
    """A player with the parameters of `Pomcp`."""
    tables, evaluator, informed = setup.evaluator.tables, setup.evaluator, leaf == "mdp"
    tree = Tree(
        np.empty(sims + 1, _HISTORY),
        np.empty((sims + 1, tables.n_actions), _EDGE),
        np.empty((2 ** (2 * sims).bit_length(), 2), np.int64),
        np.empty(depth, _STEP),
    )
    advantages = evaluator.advantages(setup.max_steps) if informed else tables.rewards[:0, None]
    if cucb is None:
        cucb = float(np.ptp((advantages[-1] if informed else tables.rewards)[tables.available]))
    return PomcpPlayer(
        tables,
        advantages,
        setup.clock,
        sims,
        depth,
        cucb,
        backup == "best",
        choice == "visits",
        _factors(sims, informed),
        tree,
        setup.stream,
        setup.counters,
    )


@lru_cache(2)
def _factors(sims: int, informed: bool) -> Floats:
    """1 / n, and the two factors of the exploration bonus sqrt(ln N / n), for every count."""
    n = np.arange(sims + 1.0).clip(min=1)
    # A prior counts as one visit. Without one, every action is tried before any is repeated.
    factors = np.stack([1 / n, 1 / np.sqrt(n + informed), np.sqrt(np.log(n + 1))], axis=1)
    factors[0, _DOUBT] = 1.0 if informed else _UNTRIED
    return frozen(factors, np.float64)


@helper
def _open(player: PomcpPlayer, history: Any) -> None:
    node = player.tree.histories[history]
    node["visits"], node["next"], node["total"] = 0, 0, 0.0
    for action in range(player.tables.n_actions):
        edge = player.tree.edges[history, action]
        edge["prior"], edge["earned"], edge["visits"] = 0.0, 0.0, 0


@helper
def _visit(player: PomcpPlayer, history: Any, state: Any, steps_left: int) -> None:
    n_actions = player.tables.n_actions
    player.tree.histories[history]["visits"] += 1
    if len(player.advantages):
        layer = np.uint64(min(steps_left, len(player.advantages)) - 1)
        for action in range(n_actions):
            gain = player.advantages[layer, np.uint64(state * n_actions + action)]
            player.tree.edges[history, action]["prior"] += gain
    elif player.tables.masked:
        for action in range(n_actions):
            if not player.tables.available[state * n_actions + action]:
                player.tree.edges[history, action]["prior"] = -np.inf


@helper
def _value(player: PomcpPlayer, edge: Any, per_visit: float) -> float:
    return edge["prior"] * per_visit + edge["earned"] * player.factors[edge["visits"], _INVERSE]


@helper
def _select(player: PomcpPlayer, history: Any) -> float:
    """Set a history's next action. Returns the best value among those with a prior or a visit.

    Doing this after a simulation, and not during the next, lets all its levels overlap.
    """
    node = player.tree.histories[history]
    per_visit = player.factors[node["visits"], _INVERSE]
    # Above 0 even with no exploration, so that untried actions still win.
    bonus = max(player.cucb * player.factors[node["visits"], _ROOT_LOG], 1e-90)
    unknown = 0.0 if len(player.advantages) else _UNTRIED
    chosen, best_score, best_value = 0, -np.inf, -np.inf
    for action in range(player.tables.n_actions):
        edge = player.tree.edges[history, action]
        value = _value(player, edge, per_visit)
        score = value + bonus * player.factors[edge["visits"], _DOUBT]
        chosen += (action - chosen) & -int(score > best_score)
        best_score = max(best_score, score)
        best_value = max(best_value, value - unknown * (edge["visits"] == 0))
    node["next"] = chosen
    # Under a mask, no legal action may have been tried yet.
    return best_value if best_value > -_UNTRIED / 2 else 0.0


@helper
def _child(player: PomcpPlayer, history: int, action: int, seen: int, new: int) -> int:
    """The history that follows this one, which is opened as number `new` if there is none yet."""
    links, tables = player.tree.links, player.tables
    key = (history * tables.n_actions + action) * tables.n_observations + seen
    slot = below(len(links), np.uint64(key) * GAMMA)
    while links[slot, _CHILD]:
        if links[slot, _KEY] == key:
            return links[slot, _CHILD]
        slot = (slot + np.uint64(1)) & np.uint64(len(links) - 1)
    links[slot, _KEY], links[slot, _CHILD] = key, new
    _open(player, np.uint64(new))
    return new


@helper
def _rollout(tables: Tables, state: Any, length: int, stream: Stream) -> tuple[float, int]:
    """The return of random actions, and how many steps they took."""
    total, weight = 0.0, 1.0
    for step in range(length):
        pair = np.uint64(state * tables.n_actions) + below(tables.n_actions, word(stream))
        while tables.masked and not tables.available[pair]:
            pair = np.uint64(state * tables.n_actions) + below(tables.n_actions, word(stream))
        total += weight * tables.rewards[pair]
        weight *= tables.gamma
        state = draw(tables.moves, pair, stream)
        if state < 0:
            return total, step + 1
    return total, length


@helper
def _back_up(player: PomcpPlayer, length: int, gain: float) -> None:
    """`gain` is how much a history's visits × value has grown, which its parent's edge sums."""
    tree = player.tree
    for position in range(length - 1, -1, -1):
        step = tree.path[position]
        node, edge = tree.histories[step["history"]], tree.edges[step["history"], step["action"]]
        gain = step["reward"] + player.tables.gamma * gain
        edge["earned"] += gain
        edge["visits"] += np.uint64(1)
        total = _select(player, step["history"]) * node["visits"]
        if player.best_backup:
            gain, node["total"] = total - node["total"], total
        elif edge["prior"] > -np.inf:
            gain += edge["prior"] * player.factors[node["visits"], _INVERSE]


@helper
def _descend(player: PomcpPlayer, state: int, new: int, depth: int) -> tuple[int, int]:
    """Follow the tree from the root. Returns the steps, and the state at history `new`, or -1."""
    history = 0
    for length in range(depth):
        _visit(player, np.uint64(history), state, player.clock[0] - length)
        if history == new:
            return length, state
        action: Any = np.int64(player.tree.histories[np.uint64(history)]["next"])
        state, seen, reward = model_step(player.tables, state, action, player.stream)
        step = player.tree.path[length]
        step["history"], step["action"] = history, action
        step["reward"] = 0.0 if len(player.advantages) else reward
        if state < 0 or length + 1 == depth:
            break
        history = _child(player, history, action, seen, new)
    return length + 1, -1


@inlined_kernel
def _search(player: PomcpPlayer, states: NDArray[np.int32]) -> int:
    """Grow a new tree from states drawn from an alias table. Returns the model steps taken."""
    tree, stream = player.tree, player.stream
    for slot in range(len(tree.links)):
        tree.links[slot, _CHILD] = 0
    _open(player, np.uint64(0))
    size, steps, depth = 1, 0, min(player.depth, player.clock[0])
    for _ in range(player.sims):
        state = from_slots(states, 0, len(states), word(stream))
        length, state = _descend(player, state, size, depth)
        leaf, taken = 0.0, 0
        if state >= 0:
            if len(player.advantages) or player.tables.masked:
                _select(player, np.uint64(size))
            if not len(player.advantages):
                leaf, taken = _rollout(player.tables, state, depth - length, stream)
            tree.histories[size]["total"] = leaf
            size += 1
        steps += length + taken
        _back_up(player, length, leaf)
    return steps


@helper
def _choose(player: PomcpPlayer, belief: Floats) -> int:
    """Among the legal actions tried, the most visited or the best. Values break a tie of visits."""
    chosen, most, best = 0, -1.0, 0.0
    for action in range(player.tables.n_actions):
        edge = player.tree.edges[0, action]
        visits = float(edge["visits"] if player.by_visits else edge["visits"] > 0)
        value = _value(player, edge, 1 / player.sims)
        better = visits > most or (visits == most and value > best)
        if better and is_legal(player.tables, belief, action):
            chosen, most, best = action, visits, value
    return chosen
