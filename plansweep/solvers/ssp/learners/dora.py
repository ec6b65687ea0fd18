"""DORA, the Dijkstra Oracle Reduced-cost Algorithm of Mansur M. Arief's DORASolvers.jl.

A corrected round gives the edge of a pair with intended successor σ the weight

    max(0, base weight + (E[d] - d(σ))),

calls the oracle, and moves the labels d a share α of the way to the oracle's.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from plansweep.problems.checks import assign, integer
from plansweep.solvers.ssp.method import MAX_COUNT, Optimistic, check_numbers

if TYPE_CHECKING:
    from plansweep.solvers.ssp.learners.dora_kernel import DoraLearner
    from plansweep.solvers.ssp.setup import LearnerSetup


@dataclass(frozen=True, kw_only=True)
class Dora(Optimistic):
    """Dijkstra on reduced costs, for `iters` rounds a plan, with labels damped by `alpha`.

    With `iters=0` it makes one plain round, which needs no transition probabilities.
    """

    iters: int = 3
    alpha: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        assign(self, iters=integer("iters", self.iters, most=MAX_COUNT))
        check_numbers(self, "alpha", most=1, positive=True)

    @property
    def told(self) -> str:
        return "transitions" if self.iters else "the graph"

    def start(self, setup: "LearnerSetup") -> "DoraLearner":
        from plansweep.solvers.ssp.learners.dora_kernel import new_dora

        return new_dora(setup, self.iters, self.alpha, self.beta, self.delta, self._crash_prices())

    def _crash_prices(self) -> tuple[float, float, float, float] | None:
        return None


@dataclass(frozen=True, kw_only=True)
class RiskDora(Dora):
    """DORA that prices crashes with a multiplier, to keep their rate near `budget`."""

    budget: float = 0.05
    multiplier_step: float = 300.0
    multiplier_max: float = 300.0
    risk_cap: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        check_numbers(self, "budget", "risk_cap", most=1)
        check_numbers(self, "multiplier_step", "multiplier_max")

    def _crash_prices(self) -> tuple[float, float, float, float]:
        return self.budget, self.multiplier_step, self.multiplier_max, self.risk_cap
