"""POMCP's parameters. Its compiled search is imported only when a player is asked for."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from plansweep.errors import InputError
from plansweep.problems.checks import assign, integer, number, one_of
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.pomdp.baselines import Qmdp
from plansweep.solvers.pomdp.planner import Player

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.setup import Setup

MAX_TREE_EDGES = 200_000_000
_MAX_DEPTH = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Pomcp:
    """UCB search over histories (Silver and Veness, 2010), from states drawn from the belief.

    The textbook's is `Pomcp(leaf="rollout", backup="mean", choice="value")`.

    Attributes:
        cucb: The exploration constant. By default the range of the rewards, or with `leaf="mdp"`
            the most that one action can lose when the state is known.
        leaf: What a new history is worth: a random rollout, or its fully observed value.
        backup: What a history passes up: the mean of its returns, or its best action's value.
        choice: Which action is played: that with the most visits, or the best value.
    """

    sims: int = 1000
    depth: int = 20
    cucb: float | None = None
    leaf: str = "mdp"
    backup: str = "best"
    choice: str = "visits"

    def __post_init__(self) -> None:
        assign(
            self,
            sims=integer("sims", self.sims, least=1, most=MAX_TREE_EDGES),
            depth=integer("depth", self.depth, least=1, most=_MAX_DEPTH),
            cucb=None if self.cucb is None else number("cucb", self.cucb),
            leaf=one_of("leaf", self.leaf, "mdp", "rollout"),
            backup=one_of("backup", self.backup, "best", "mean"),
            choice=one_of("choice", self.choice, "visits", "value"),
        )

    @property
    def told(self) -> str:
        return Qmdp.told if self.leaf == "mdp" else "the model"

    def check(self, model: Pomdp) -> None:
        if self.sims * model.n_actions > MAX_TREE_EDGES:
            raise InputError(f"sims × actions is past the limit of {MAX_TREE_EDGES:,}.")

    def player(self, setup: "Setup") -> Player:
        from plansweep.solvers.pomdp.pomcp.search import new_pomcp

        self.check(setup.model)
        return new_pomcp(setup, **asdict(self))
