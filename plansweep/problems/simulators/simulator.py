"""The simulator contract: a start, and `step(state, action, stream)`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from plansweep.errors import InputError
from plansweep.problems.checks import assign, flag, integer, number
from plansweep.problems.layout import Layout
from plansweep.problems.simulators.draws import new_stream

# What `step` says of the episode. False and True stand for the first two.
RUNNING, FINISHED, CRASHED = 0, 1, 2
MAX_ACTIONS = 30_000

_RETURNS = "(next state, reward, ended), with an observation after those if the state is hidden"


@dataclass(frozen=True, eq=False)
class Simulator:
    """A problem whose rules are the methods of a plain object, `dynamics`.

    It needs two. An action is its number, and all randomness must come from `stream`.

    - `start(stream)`: a first state.
    - `step(state, action, stream)`: (next state, reward, ended), and then an observation if the
      agent does not see the state. `ended` is False, True for a goal, or `CRASHED`.

    It may have more:

    - `legal(state, action)`: whether the action may be taken. By default all may.
    - `likelihood(state, action, observation)`: the observation's probability or density, at the
      state that the action reached. Continuous observations need it.
    - `starts()`: a list of (probability, state).
    - `outcomes(state, action)`: a list of (probability, next state, reward, ended).
    - `position(state)`: (x, y) or one number, so that reports can draw an episode.
    - The methods of a guide, such as `heuristic(state)` and `rollout(state, stream)`. See
      `solvers.online.guides`.

    Attributes:
        actions: Their names, or how many there are. It is kept as a tuple of names.
        horizon: The most steps in an episode, unless a run says otherwise.
        compiled: Whether Numba compiles the methods into the searches. States and observations
            must then be numbers or flat tuples of numbers.
        observations: Their names, if observations are the whole numbers from 0.
        guides: Functions that make guides, by name, for a planner's `guide`. The first is the
            default. Without any, `dynamics` is the guide.
        table: Builds the same problem as a table, in place of the general conversion.
        layout: The free cells of its map, if `position` gives cells.
    """

    dynamics: Any
    _: KW_ONLY
    actions: Any
    gamma: float = 1.0
    horizon: int | None = None
    compiled: bool = False
    observations: Sequence[Any] | None = None
    guides: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    table: Callable[[], Any] | None = None
    layout: Layout | None = None

    def __post_init__(self) -> None:
        if isinstance(self.dynamics, type):
            name = self.dynamics.__name__
            raise InputError(f"A simulator needs an object, such as {name}(), and not its class.")
        for method in "start(stream)", "step(state, action, stream)":
            if not self.has(method.partition("(")[0]):
                raise InputError(f"{self.name} needs a method {method} to be a simulator.")
        actions = self.actions
        if isinstance(actions, str) or not hasattr(actions, "__len__"):
            actions = range(integer("actions", actions, least=1, most=MAX_ACTIONS))
        integer("the number of actions", len(actions), least=1, most=MAX_ACTIONS)
        assign(
            self,
            actions=tuple(actions),
            gamma=number("gamma", self.gamma, most=1),
            horizon=None if self.horizon is None else integer("horizon", self.horizon, least=1),
            compiled=flag("compiled", self.compiled),
        )
        if not isinstance(result := self.first_step[2], tuple) or len(result) not in (3, 4):
            raise InputError(f"{self.name}.step must return {_RETURNS}, not {result!r}.")

    @property
    def name(self) -> str:
        return type(self.dynamics).__name__

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def hidden(self) -> bool:
        """Whether the agent gets observations in place of states, which makes this a POMDP."""
        return len(self.first_step[2]) == 4

    def has(self, method: str) -> bool:
        return callable(getattr(self.dynamics, method, None))

    def legal_actions(self, state: Any) -> list[int]:
        actions = range(self.n_actions)
        return [a for a in actions if not self.has("legal") or self.dynamics.legal(state, a)]

    @cached_property
    def first_step(self) -> tuple[Any, int, Any]:
        """A start, a legal action, and what `step` made of them, as a sample of their forms."""
        stream = new_stream(0)
        state = self.dynamics.start(stream)
        if not (legal := self.legal_actions(state)):
            raise InputError(f"{self.name} has no legal action in its start, {state!r}.")
        return state, legal[0], self.dynamics.step(state, legal[0], stream)
