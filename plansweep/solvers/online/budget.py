"""How many simulations a step gets: a number, CPU time, or as many as a stored trial took."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.solvers.kernels import cpu_nanoseconds

# The places in a meter's tally.
STEP, STEPS_LEFT, SIMS, BEGAN, SPENT = range(5)


class Meter(NamedTuple):
    """One episode's budgets. The episode loop sets the step, and reads what the player used.

    Attributes:
        tally: The step, the steps left, and its simulations; then, if it is timed, when it began
            and how long it took, in CPU nanoseconds.
        schedule: If not empty, each step's simulations, which replace a budget of time.
    """

    tally: NDArray[np.int64]
    schedule: NDArray[np.int64]

    def steps_left(self) -> int:
        return self.tally[STEPS_LEFT]

    def start(self, seconds: float) -> None:
        self.tally[BEGAN] = cpu_nanoseconds() if seconds else 0

    def target(self, done: int, sims: int, seconds: float) -> int:
        """The count of simulations at which to ask again. Once that is `done`, the step is over.

        With `seconds`, each batch fills half the time left, as the clock is slow to read.
        """
        if not seconds:
            return sims
        if self.tally[STEP] < len(self.schedule):
            return self.schedule[self.tally[STEP]]
        spent = cpu_nanoseconds() - self.tally[BEGAN]
        if done and spent >= seconds * 1e9:
            return done
        share = min((seconds * 1e9 - spent) / (2 * spent + 1), 1.0)
        return done + max(int(done * share), 1)

    def stop(self, done: int, seconds: float) -> None:
        self.tally[SIMS] += done
        self.tally[SPENT] += cpu_nanoseconds() - self.tally[BEGAN] if seconds else 0


def new_meter(max_steps: int, schedule: object = ()) -> Meter:
    return Meter(np.array([0, max_steps, 0, 0, 0], np.int64), np.array(schedule, np.int64))
