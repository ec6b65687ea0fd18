"""The planners' parameters. Kernels are imported only when one is asked for a player."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, assign, integer, number, one_of
from plansweep.problems.pomdp import Pomdp

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.trial import Setup

MAX_TREE_EDGES = 200_000_000
MAX_STEPS = 10_000_000
MAX_KEPT_CHANCES = 100_000_000
_MAX_DEPTH = 1_000_000


def checked_lengths(model: Pomdp, episodes: int, max_steps: int, keep: bool) -> tuple[int, int]:
    """A trial keeps all of its steps, so their number is bounded."""
    max_steps = integer("max_steps", max_steps, least=1, most=MAX_STEPS)
    if integer("episodes", episodes, least=1) * max_steps > MAX_STEPS:
        raise InputError(f"episodes × max_steps is past {MAX_STEPS:,} a trial. Use more seeds.")
    if keep and episodes * max_steps * model.n_states > MAX_KEPT_CHANCES:
        raise InputError(
            f"keep_beliefs would store more than {MAX_KEPT_CHANCES:,} numbers a trial. Leave it "
            "off: any episode's beliefs can be recovered from its steps."
        )
    return int(episodes), max_steps


class Player(Protocol):
    def act(self, belief: Floats, observation: int) -> int:
        """The next action, given the exact belief, (S,), and the latest observation, or -1."""


@runtime_checkable
class Planner(Protocol):
    """Makes a player for each episode. It may also have `told`, and a `check(model)`."""

    def player(self, setup: "Setup") -> Player: ...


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
        from plansweep.solvers.pomdp.pomcp import new_pomcp

        self.check(setup.model)
        return new_pomcp(self, setup)


@dataclass(frozen=True)
class Qmdp:
    """The best action if the state were to be seen from the next step on."""

    told: ClassVar[str] = "the model and its MDP values"

    def player(self, setup: "Setup") -> Player:
        from plansweep.solvers.pomdp.baselines import QmdpPlayer

        return QmdpPlayer(setup.evaluator.q_values)


@dataclass(frozen=True)
class Random:
    told: ClassVar[str] = "nothing"

    def player(self, setup: "Setup") -> Player:
        from plansweep.solvers.pomdp.baselines import RandomPlayer

        return RandomPlayer(setup.model.n_actions, setup.stream)
