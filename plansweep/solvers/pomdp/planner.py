"""What a POMDP planner must offer."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from plansweep.problems.checks import Floats

if TYPE_CHECKING:
    from plansweep.solvers.pomdp.setup import Setup


class Player(Protocol):
    def act(self, belief: Floats, observation: int) -> int:
        """The next action, given the exact belief, (S,), and the latest observation, or -1."""


@runtime_checkable
class Planner(Protocol):
    """Makes a player for each episode. It may also have `told`, and a `check(model)`."""

    def player(self, setup: "Setup") -> Player: ...
