"""Planners that do not search. Their kernels are imported only when a player is asked for."""

from dataclasses import dataclass
from typing import Any, ClassVar

from plansweep.errors import InputError
from plansweep.solvers.online.planner import hides_state


@dataclass(frozen=True)
class Qmdp:
    """The best action if the state were to be seen from the next step on."""

    told: ClassVar[str] = "the model and its MDP values"
    needs_table: ClassVar[bool] = True

    def check(self, model: Any) -> None:
        if not hides_state(model):
            raise InputError("it needs a POMDP. Where states are seen, use value_iteration.")

    def player(self, setup: Any) -> Any:
        from plansweep.solvers.online.baselines.deciders import qmdp_player

        return qmdp_player(setup)


@dataclass(frozen=True)
class Random:
    """Uniform among the legal actions."""

    told: ClassVar[str] = "nothing"

    def player(self, setup: Any) -> Any:
        from plansweep.solvers.online.baselines.deciders import random_player

        return random_player(setup)
