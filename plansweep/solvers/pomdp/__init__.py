"""What a POMDP's table gives: the exact filter, bounds for planners, and an offline solver."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.pomdp.point_based import PointBased

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.beliefs import BayesFilter, entropy
    from plansweep.solvers.pomdp.evaluation import Evaluator

__all__ = ["BayesFilter", "Evaluator", "PointBased", "entropy"]
__getattr__ = lazy_attributes(
    __name__,
    {
        **dict.fromkeys(["BayesFilter", "entropy"], ".beliefs"),
        "Evaluator": ".evaluation",
        # The online planners answer to these names too.
        **dict.fromkeys(["Pomcp", "Qmdp", "Random", "run_trial"], "plansweep.solvers.online"),
    },
)
