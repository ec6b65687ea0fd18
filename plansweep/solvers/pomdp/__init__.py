"""Planners in belief space, the exact filter, and bounds to score them against."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.pomdp.baselines import Qmdp, Random
from plansweep.solvers.pomdp.planner import Planner
from plansweep.solvers.pomdp.pomcp import Pomcp

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.beliefs import BayesFilter, entropy
    from plansweep.solvers.pomdp.evaluation import Evaluator
    from plansweep.solvers.pomdp.setup import Setup
    from plansweep.solvers.pomdp.trial import Trial, run_trial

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
        "Setup": ".setup",
        **dict.fromkeys(["Trial", "run_trial"], ".trial"),
    },
)
