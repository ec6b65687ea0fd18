"""Exact solvers of finite MDPs."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.mdp.finite import FiniteHorizon
from plansweep.solvers.mdp.infinite import ModifiedPolicyIteration, PolicyIteration, ValueIteration
from plansweep.solvers.mdp.lrtdp import Lrtdp
from plansweep.solvers.mdp.solver import ExactSolver, MdpSolution, PartialSolution

if TYPE_CHECKING:
    from plansweep.solvers.mdp.policies import evaluate_policy, q_values, simulate

__all__ = [
    "ExactSolver",
    "FiniteHorizon",
    "Lrtdp",
    "MdpSolution",
    "ModifiedPolicyIteration",
    "PartialSolution",
    "PolicyIteration",
    "ValueIteration",
    "evaluate_policy",
    "q_values",
    "simulate",
]
__getattr__ = lazy_attributes(
    __name__, dict.fromkeys(["evaluate_policy", "q_values", "simulate"], ".policies")
)
