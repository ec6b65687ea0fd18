"""Planners in belief space, the exact filter, and bounds to score them against."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.pomdp.methods import Planner, Pomcp, Qmdp, Random

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.beliefs import BayesFilter, entropy
    from plansweep.solvers.pomdp.evaluation import Evaluator
    from plansweep.solvers.pomdp.trial import Setup, Trial, run_trial

__all__ = [
    "BayesFilter",
    "Evaluator",
    "Planner",
    "Pomcp",
    "Qmdp",
    "Random",
    "Setup",
    "Trial",
    "entropy",
    "run_trial",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        **dict.fromkeys(["BayesFilter", "entropy"], ".beliefs"),
        "Evaluator": ".evaluation",
        **dict.fromkeys(["Setup", "Trial", "run_trial"], ".trial"),
    },
)
