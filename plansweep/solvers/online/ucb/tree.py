"""A UCB search tree in flat arrays: its statistics, its links, and how values are backed up.

An action's value at a history h is Q(h, a) = prior(h, a) + mean(h, a), and a simulation takes the
action with the highest Q(h, a) + c √(ln N(h) / n(h, a)).

Usually `prior` is 0, and `mean` averages the reward and what follows it. With a guide's advantages,
all is counted relative to the guide's values: `prior` is the action's advantage, averaged over the
states that reach h, and `mean` averages only what follows. That ranks actions as the plain sum
does, without the noise of the rewards along the way. An illegal action has a prior of -∞.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats

# In place of the action that the next simulation will take at a history.
CLOSED, DEAD_END = -1, -2
UNTRIED = 1e30
_TABULATED_COUNTS = 8192
_INVERSE, _INVERSE_ROOT, _ROOT_LOG = range(3)

# The histories after one action form a binary tree, in which a key's bits give the way, lowest
# first. So memory does not grow with the number of observations, and nothing needs clearing.
_HISTORY = np.dtype(
    [("visits", "u4"), ("next", "i4"), ("total", "f8"), ("key", "i8"), ("links", "u4", 2)]
)
_EDGE = np.dtype(
    [("prior", "f8"), ("mean", "f8"), ("doubt", "f4"), ("visits", "u4"), ("links", "u4", 2)]
)
_STEP = np.dtype([("history", "u8"), ("action", "u8"), ("reward", "f8")])
NODE_BYTES = EDGE_BYTES = 32


class Tree(NamedTuple):
    """History 0 is the root.

    Attributes:
        edges: (histories, A).
        path: The current simulation's steps in the tree.
        factors: 1 / n, 1 / √n and √(ln(n + 1)) for small n.
        relative: Whether values are relative to a guide's.
        averaged: Whether `prior` is a sum over a history's visits.
    """

    histories: NDArray[Any]
    edges: NDArray[Any]
    path: NDArray[Any]
    factors: Floats
    cucb: float
    relative: bool
    averaged: bool
    best_backup: bool

    def factor(self, count: Any, which: int) -> float:
        if count < _TABULATED_COUNTS:
            return self.factors[np.uint64(count), which]
        if which == _ROOT_LOG:
            return math.sqrt(math.log(count + 1.0))
        return 1 / float(count) if which == _INVERSE else 1 / math.sqrt(count)

    def add(self, history: int, key: int) -> None:
        node = self.histories[np.uint64(history)]
        node["visits"], node["next"], node["total"], node["key"] = 0, CLOSED, 0.0, key
        node["links"][0] = node["links"][1] = 0

    def child(self, history: int, action: int, key: int, new: int) -> int:
        """The history that follows an action and the observation with this key.

        If there is none yet, it is added as number `new`.
        """
        links = self.edges[np.uint64(history), np.uint64(action)]["links"]
        bits = key
        while links[bits & 1]:
            found = links[bits & 1]
            if self.histories[found]["key"] == key:
                return np.int64(found)  # type: ignore[return-value]
            links, bits = self.histories[found]["links"], bits >> 1
        links[bits & 1] = new
        self.add(new, key)
        return new

    def open(self, history: int, action: int, legal: bool, estimate: float) -> None:
        """Start an action's statistics. An `estimate` that is not NaN counts as a visit."""
        edge = self.edges[np.uint64(history), np.uint64(action)]
        known = not math.isnan(estimate)
        edge["prior"], edge["mean"] = 0.0 if legal else -np.inf, estimate if known else 0.0
        edge["doubt"], edge["visits"] = 1.0 if known or self.relative else UNTRIED, known
        edge["links"][0] = edge["links"][1] = 0

    def prior_weight(self, history: Any) -> float:
        return self.factor(self.histories[history]["visits"], _INVERSE) if self.averaged else 1.0

    def select(self, history: Any) -> float:
        """Set a history's next action. Returns the best value among those with an estimate, or 0.

        Doing this after a simulation, and not during the next, lets all its levels overlap.
        """
        node, weight = self.histories[history], self.prior_weight(history)
        # Above 0 even with no exploration, so that untried actions still win.
        bonus = max(self.cucb * self.factor(node["visits"], _ROOT_LOG), 1e-12)
        chosen, best_score, best_value = DEAD_END, -np.inf, -np.inf
        for action in range(self.edges.shape[1]):
            edge = self.edges[history, action]
            value, doubt = edge["prior"] * weight + edge["mean"], float(edge["doubt"])
            score = value + bonus * doubt
            chosen = branchless_select(score > best_score, action, chosen)
            best_score = score if score > best_score else best_score
            value = value if doubt <= 1 else -np.inf
            best_value = value if value > best_value else best_value
        node["next"] = chosen
        return best_value if best_value > -np.inf else 0.0

    def back_up(self, length: int, gain: float, gamma: float) -> None:
        """`gain` is the growth of a history's visits × value, which its parent's edge averages."""
        for position in range(length - 1, -1, -1):
            step = self.path[position]
            node, edge = (
                self.histories[step["history"]],
                self.edges[step["history"], step["action"]],
            )
            gain = step["reward"] + gamma * gain
            visits = np.int64(edge["visits"]) + 1
            edge["visits"] = visits
            edge["mean"] += (gain - edge["mean"]) * self.factor(visits, _INVERSE)
            # An advantage counts as one visit.
            edge["doubt"] = self.factor(visits + self.relative, _INVERSE_ROOT)
            total = self.select(step["history"]) * node["visits"]
            if self.best_backup:
                gain, node["total"] = total - node["total"], total
            elif edge["prior"] > -np.inf:
                gain += edge["prior"] * self.prior_weight(step["history"])


def branchless_select(condition: bool, if_true: int, if_false: int) -> int:
    return if_false + ((if_true - if_false) & -np.int64(condition))  # type: ignore[return-value]


def new_tree(histories: int, n_actions: int, depth: int, **rules: Any) -> Tree:
    arrays = np.empty(histories, _HISTORY), np.empty((histories, n_actions), _EDGE)
    return Tree(*arrays, np.empty(depth, _STEP), _factors(), **rules)


@cache
def _factors() -> Floats:
    n = np.arange(float(_TABULATED_COUNTS)).clip(min=1)
    return np.stack([1 / n, 1 / np.sqrt(n), np.sqrt(np.log(n + 1))], axis=1)
