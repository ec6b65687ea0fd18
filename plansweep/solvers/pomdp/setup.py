"""What a planner is given for one episode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import integer
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.pomdp.evaluation import Evaluator
from plansweep.solvers.pomdp.tables import model_step
from plansweep.solvers.stream import Stream


@dataclass(frozen=True, eq=False)
class Setup:
    """What a planner is given for one episode. It reports its work to `counters`.

    Attributes:
        stream: The planner's own, apart from the environment's.
    """

    model: Pomdp
    evaluator: Evaluator
    max_steps: int
    stream: Stream
    counters: Any

    @cached_property
    def clock(self) -> NDArray[np.int64]:
        """`steps_left` as an array of one number, which compiled players can hold on to."""
        return np.array([self.max_steps], np.int64)

    @property
    def steps_left(self) -> int:
        """How many more actions the episode has room for, counting the one being chosen."""
        return int(self.clock[0])

    def step(self, state: int, action: int) -> tuple[int, int, float]:
        """Simulate and count one model step: the next state, its observation and the reward.

        The reward is the pair's expected one. A state below 0 means that the episode has ended.
        """
        state = integer("state", state, most=self.model.n_states - 1)
        action = integer("action", action, most=self.model.n_actions - 1)
        self.counters["model_steps"] += 1
        self.counters["work"] += 1
        return model_step(self.evaluator.tables, state, action, self.stream)
