"""Expected SARSA: Q(s, a) moves towards cost + E[Q(s', a')], for an ε-greedy a'."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from plansweep.solvers.ssp.method import Exploring, check_numbers

if TYPE_CHECKING:
    from plansweep.solvers.ssp.episodes import Learner
    from plansweep.solvers.ssp.setup import LearnerSetup


@dataclass(frozen=True, kw_only=True)
class Sarsa(Exploring):
    """Expected SARSA, at the rate min(max_rate, rate_scale / (rate_scale + n)) on the nth try."""

    told: ClassVar[str] = "which actions are available"

    explore_eps: float = 0.1
    max_rate: float = 0.5
    rate_scale: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "max_rate", most=1, positive=True)
        check_numbers(self, "rate_scale", positive=True)

    def start(self, setup: "LearnerSetup") -> "Learner":
        from plansweep.solvers.ssp.learners.sarsa_kernel import new_sarsa

        return new_sarsa(setup, self.explore_eps, self.max_rate, self.rate_scale)
