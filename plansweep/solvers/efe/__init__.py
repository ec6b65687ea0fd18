"""Certified search for the plan with the lowest expected free energy, and agents on it."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.efe.agents import (
    Agent,
    AgentSetup,
    OpenLoopAgent,
    RecedingHorizonAgent,
    run_trial,
)
from plansweep.solvers.efe.discrete.plain import BayesFilter
from plansweep.solvers.efe.gaussian.kalman import KalmanFilter
from plansweep.solvers.efe.settings import EfeSettings
from plansweep.solvers.efe.terms import PlanTerms, plan_terms

if TYPE_CHECKING:
    from plansweep.solvers.efe.discrete.search import DiscreteSearch
    from plansweep.solvers.efe.gaussian.search import EfeSearch

__all__ = [
    "Agent",
    "AgentSetup",
    "BayesFilter",
    "DiscreteSearch",
    "EfeSearch",
    "EfeSettings",
    "KalmanFilter",
    "OpenLoopAgent",
    "PlanTerms",
    "RecedingHorizonAgent",
    "plan_terms",
    "run_trial",
]
__getattr__ = lazy_attributes(
    __name__, {"DiscreteSearch": ".discrete.search", "EfeSearch": ".gaussian.search"}
)
