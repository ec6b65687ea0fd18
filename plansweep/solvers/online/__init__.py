"""Planners that choose each action as they go, from a state or a belief, and their episodes."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.online.baselines import Qmdp, Random
from plansweep.solvers.online.despot import Despot
from plansweep.solvers.online.ucb import Pomcp, UctOnline

if TYPE_CHECKING:
    from plansweep.solvers.online.setup import PlannerSetup
    from plansweep.solvers.online.trial import PlannerTrial, run_trial
    from plansweep.solvers.online.worlds.choice import world_of
    from plansweep.solvers.online.worlds.particles import Particles

__all__ = [
    "Despot",
    "Particles",
    "PlannerSetup",
    "PlannerTrial",
    "Pomcp",
    "Qmdp",
    "Random",
    "UctOnline",
    "run_trial",
    "world_of",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "Particles": ".worlds.particles",
        "PlannerSetup": ".setup",
        **dict.fromkeys(["PlannerTrial", "run_trial"], ".trial"),
        "world_of": ".worlds.choice",
    },
)
