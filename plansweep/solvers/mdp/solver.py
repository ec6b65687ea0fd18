"""What an exact solver is, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats, number
from plansweep.problems.mdp import FiniteMdp


@dataclass(frozen=True, eq=False)
class MdpSolution:
    """Optimal values and a policy. For a horizon T they are (T + 1, S) and (T, S).

    Attributes:
        converged: Whether `error_bound` is within the tolerance.
        error_bound: No value is further than this from the true one, rounding included.
    """

    values: Floats
    policy: NDArray[np.int32]
    iterations: int
    converged: bool
    error_bound: float
    gamma: float
    start_value: float


@dataclass(frozen=True, kw_only=True)
class ExactSolver(ABC):
    """`gamma` is the discount, by default the problem's."""

    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            number("gamma", self.gamma, most=1)

    def check(self, mdp: FiniteMdp) -> None:  # noqa: B027
        """Refuse a problem that these parameters do not fit."""

    @abstractmethod
    def solve(self, mdp: FiniteMdp) -> MdpSolution: ...
