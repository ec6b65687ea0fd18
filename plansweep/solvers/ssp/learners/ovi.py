"""Optimistic value iteration: before each episode, sweep V ← min(weight + E[V]) to a tolerance."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from plansweep.problems.checks import assign, flag, integer
from plansweep.solvers.ssp.method import MAX_COUNT, Optimistic, check_numbers

if TYPE_CHECKING:
    from plansweep.solvers.ssp.episodes import Learner
    from plansweep.solvers.ssp.setup import LearnerSetup


@dataclass(frozen=True, kw_only=True)
class Ovi(Optimistic):
    """Optimistic value iteration, on the true transitions or on counted ones."""

    learn_transitions: bool = False
    tolerance: float = 1e-4
    max_sweeps: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "tolerance")
        assign(
            self,
            learn_transitions=flag("learn_transitions", self.learn_transitions),
            max_sweeps=integer("max_sweeps", self.max_sweeps, least=1, most=MAX_COUNT),
        )

    @property
    def told(self) -> str:
        return "transitions of untried pairs" if self.learn_transitions else "transitions"

    def start(self, setup: "LearnerSetup") -> "Learner":
        from plansweep.solvers.ssp.learners.ovi_kernel import new_ovi

        return new_ovi(
            setup, self.beta, self.delta, self.learn_transitions, self.tolerance, self.max_sweeps
        )
