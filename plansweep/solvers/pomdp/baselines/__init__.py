"""Planners that do not search. Their kernels are imported only when a player is asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from plansweep.solvers.pomdp.planner import Player

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.setup import Setup


@dataclass(frozen=True)
class Qmdp:
    """The best action if the state were to be seen from the next step on."""

    told: ClassVar[str] = "the model and its MDP values"

    def player(self, setup: "Setup") -> Player:
        from plansweep.solvers.pomdp.baselines.players import QmdpPlayer

        return QmdpPlayer(setup.evaluator.advantages(setup.max_steps), setup.clock)


@dataclass(frozen=True)
class Random:
    told: ClassVar[str] = "nothing"

    def player(self, setup: "Setup") -> Player:
        from plansweep.solvers.pomdp.baselines.players import RandomPlayer

        return RandomPlayer(setup.evaluator.tables, setup.stream)
