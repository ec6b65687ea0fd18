"""Which history follows an action: that of the observation, or one of a few that stand for all.

`follow` takes a step's result, and gives the next history with the state, reward and observation
to go on with.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.simulators.draws import Stream, uniform
from plansweep.solvers.compiling.values import key_of, read, write
from plansweep.solvers.online.ucb.tree import Tree

_BAG = np.dtype([("first", "u4"), ("size", "u4"), ("histories", "u4")])
_ITEM = np.dtype([("running_weight", "f8"), ("reward", "f8"), ("history", "i8")])
_ITEMS_PER_HISTORY, _MOST_ITEMS = 64, 2**25


class ByObservation(NamedTuple):
    """One history for each observation. `known` is for `key_of`."""

    known: Any

    def clear(self) -> None:
        pass

    def follow(
        self,
        tree: Tree,
        model: Any,
        history: int,
        action: int,
        result: Any,
        new: int,
        stream: Stream,
    ) -> Any:
        state, reward, _, observation = result
        child = tree.child(history, action, key_of(observation, self.known), new)
        return child, state, reward, observation


class Widening(NamedTuple):
    """POMCPOW's rule (Sunberg and Kochenderfer, 2018).

    While an action that was tried n times has at most k n^α histories, the observation o gets its
    own. After that, one of them is drawn by how often it arose, and o becomes its observation. The
    state s' joins that history's particles with the weight P(o | a, s'), and the simulation goes on
    from a particle drawn by weight. Where states are seen, a history has its one state.

    Attributes:
        bags: Weighted lists, (histories, A + 1): each action's histories, and then the particles.
        items, states: What the lists hold. A list that is full moves to a place twice as large.
        used: How much of `items` is taken.
    """

    known: Any
    factor: float
    power: float
    bags: NDArray[Any]
    items: NDArray[Any]
    states: NDArray[Any]
    observations: NDArray[Any]
    used: NDArray[np.int64]

    def clear(self) -> None:
        self.used[0] = 0
        self._empty(0)

    def _empty(self, history: int) -> None:
        for column in range(self.bags.shape[1]):
            self.bags[history, column]["size"] = self.bags[history, column]["histories"] = 0

    def _add(self, bag: Any, weight: float, state: Any, reward: float, history: int) -> None:
        """Without room, a list that has anything in it stays as it is."""
        size, first = np.int64(bag["size"]), np.int64(bag["first"])
        if size & (size - 1) == 0:
            if size and self.used[0] + 2 * (size + len(self.bags)) > len(self.items):
                return
            for place in range(size):
                self.items[self.used[0] + place] = self.items[first + place]
                self.states[self.used[0] + place] = self.states[first + place]
            bag["first"] = first = self.used[0]
            self.used[0] += max(2 * size, 1)
        before = self.items[first + size - 1]["running_weight"] if size else 0.0
        item = self.items[first + size]
        item["running_weight"], item["reward"], item["history"] = before + weight, reward, history
        write(self.states, first + size, state)
        bag["size"] = size + 1

    def _draw(self, bag: Any, stream: Stream) -> Any:
        low = np.int64(bag["first"])
        high = low + np.int64(bag["size"]) - 1
        wanted = uniform(stream) * self.items[high]["running_weight"]
        while low < high:
            middle = (low + high) >> 1
            above = self.items[np.uint64(middle)]["running_weight"] > wanted
            low, high = (low, middle) if above else (middle + 1, high)
        return low

    def follow(
        self,
        tree: Tree,
        model: Any,
        history: int,
        action: int,
        result: Any,
        new: int,
        stream: Stream,
    ) -> Any:
        state, reward, _, observation = result
        branches = self.bags[history, action]
        tried = float(tree.edges[history, action]["visits"])
        if branches["histories"] <= self.factor * tried**self.power or not branches["size"]:
            child = tree.child(history, action, key_of(observation, self.known), new)
            self._add(branches, 1.0, state, reward, child)
            if child == new:
                branches["histories"] += 1
                self._empty(child)
                write(self.observations, child, observation)
        else:
            child = self.items[self._draw(branches, stream)]["history"]
        observation, particles = read(self.observations, child), self.bags[child, -1]
        weight = model.likelihood(state, action, observation) if model.has_likelihood else 0.0
        if weight > 0 or child == new:
            self._add(particles, weight, state, reward, child)
        drawn = self._draw(particles, stream)
        return child, read(self.states, drawn), self.items[drawn]["reward"], observation


def new_widening(world: Any, histories: int, known: Any, factor: float, power: float) -> Widening:
    room = min(_ITEMS_PER_HISTORY * histories, _MOST_ITEMS) + 2 * histories
    return Widening(
        known,
        factor,
        power,
        np.empty((histories, world.model.n_actions + 1), _BAG),
        np.empty(room, _ITEM),
        np.empty(room, world.state_dtype),
        np.empty(histories, world.observation_dtype),
        np.zeros(1, np.int64),
    )
