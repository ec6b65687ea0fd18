"""Players that do not search."""

from typing import NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import kernel
from plansweep.solvers.stream import Stream, integer


class QmdpPlayer(NamedTuple):
    """Littman, Cassandra and Kaelbling, 1995. A tie goes to the lowest action."""

    q_values: Floats

    @kernel
    def act(self, belief: Floats, observation: int) -> int:
        means = np.zeros(self.q_values.shape[1])
        for state in range(len(belief)):
            if belief[state]:
                for action in range(len(means)):
                    means[action] += belief[state] * self.q_values[state, action]
        return int(means.argmax())


class RandomPlayer(NamedTuple):
    n_actions: int
    stream: Stream

    @kernel
    def act(self, belief: Floats, observation: int) -> int:
        return int(integer(self.stream, self.n_actions))
