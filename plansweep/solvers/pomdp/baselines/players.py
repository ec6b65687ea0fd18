"""Players that do not search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import kernel
from plansweep.solvers.pomdp.tables import Tables, is_legal
from plansweep.solvers.stream import Stream, integer


class QmdpPlayer(NamedTuple):
    """Littman, Cassandra and Kaelbling, 1995. A tie goes to the lowest action."""

    advantages: Floats
    clock: NDArray[np.int64]

    @kernel
    def act(self, belief: Floats, observation: int) -> int:
        layer = self.advantages[min(self.clock[0], len(self.advantages)) - 1]
        means = np.zeros(len(layer) // len(belief))
        for state in range(len(belief)):
            if belief[state]:
                for action in range(len(means)):
                    means[action] += belief[state] * layer[state * len(means) + action]
        return int(means.argmax())


class RandomPlayer(NamedTuple):
    """Uniform among the legal actions."""

    tables: Tables
    stream: Stream

    @kernel
    def act(self, belief: Floats, observation: int) -> int:
        action = integer(self.stream, self.tables.n_actions)
        while not is_legal(self.tables, belief, action):
            action = integer(self.stream, self.tables.n_actions)
        return int(action)
