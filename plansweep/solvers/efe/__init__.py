"""Exhaustive search for the plan with the lowest expected free energy, and agents on it."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.efe.agents import OpenLoopAgent, RecedingHorizonAgent, run_trial
from plansweep.solvers.efe.kalman import KalmanFilter
from plansweep.solvers.efe.layout import EfeSettings
from plansweep.solvers.efe.plain import PlanTerms, plan_terms

if TYPE_CHECKING:
    from plansweep.solvers.efe.search import EfeSearch

__all__ = [
    "EfeSearch",
    "EfeSettings",
    "KalmanFilter",
    "OpenLoopAgent",
    "PlanTerms",
    "RecedingHorizonAgent",
    "plan_terms",
    "run_trial",
]
__getattr__ = lazy_attributes(__name__, {"EfeSearch": ".search"})
