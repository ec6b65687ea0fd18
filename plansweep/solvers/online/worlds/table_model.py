"""A table as a simulator."""

from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.problems.pomdp.model import NO_OBSERVATION
from plansweep.solvers.pomdp.tables import Rows, draw
from plansweep.solvers.stream import Stream


class Alias(NamedTuple):
    """As much of `Rows` as `draw` reads. Kernels compile faster with fewer arrays to pass on."""

    starts: Any
    slots: Any
    width: int

    @classmethod
    def of(cls, rows: Rows) -> "Alias":
        return cls(rows.starts, rows.slots, rows.width)


class TableModel(NamedTuple):
    """The methods that `World` asks of a model. Rewards are the pairs' expected ones.

    Attributes:
        moves, sensor: Each an `Alias`. Where the sensor has no rows, the state is seen.
        last_values: By state, or empty for zeros.
    """

    gamma: float
    n_actions: int
    masked: bool
    moves: Any
    sensor: Any
    rewards: Floats
    available: Any
    last_values: Floats

    def move(self, state: int, action: int, stream: Stream) -> tuple[int, float, int]:
        pair = np.uint64(state * self.n_actions + action)
        reached = draw(self.moves, pair, stream)
        # In place of a state, a table has minus the way in which the episode ended.
        return reached, self.rewards[pair], max(-reached, 0)

    def step(self, state: int, action: int, stream: Stream) -> tuple[int, float, int, int]:
        reached, reward, ended = self.move(state, action, stream)
        if ended:
            return reached, reward, ended, NO_OBSERVATION
        if not len(self.sensor.slots):
            return reached, reward, ended, reached
        return reached, reward, ended, draw(self.sensor, reached * self.n_actions + action, stream)

    def legal(self, state: int, action: int) -> bool:
        return not self.masked or self.available[np.uint64(state * self.n_actions + action)]

    def last_value(self, state: int) -> float:
        return self.last_values[state] if len(self.last_values) else 0.0
