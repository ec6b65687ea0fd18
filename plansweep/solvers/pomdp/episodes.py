"""The one episode loop: act on the belief, step the hidden state, filter.

It is compiled for our own players, and the same function runs as Python for any other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.errors import ImpossibleObservationError, InputError
from plansweep.problems.checks import Floats, integer
from plansweep.problems.pomdp.model import NO_OBSERVATION
from plansweep.solvers.kernels import frozen, helper, kernel, method_caller, nanoseconds
from plansweep.solvers.pomdp.beliefs import condition, spread, update
from plansweep.solvers.pomdp.planner import Player
from plansweep.solvers.pomdp.tables import Tables, draw, is_legal, model_step
from plansweep.solvers.stream import Stream

_STEP = np.dtype(
    [
        *((name, np.int64) for name in ("state", "action", "observation", "support")),
        ("entropy", "f8"),
    ]
)

_act = method_caller("act")


class Episode(NamedTuple):
    """A step's state and belief are those in which its action was chosen.

    Attributes:
        beliefs: (steps, S), or empty if they were not kept.
        last_state: Where the last step led: a state, `GOAL` or `CRASH`.
    """

    steps: NDArray[Any]
    beliefs: Floats
    first_observation: int
    last_state: int
    plan_seconds: float


@helper
def _has_legal_action(tables: Tables, belief: Floats) -> bool:
    action = 0
    while action < tables.n_actions and not is_legal(tables, belief, action):
        action += 1
    return action < tables.n_actions


@kernel
def _play(
    tables: Tables, player: Player, stream: Stream, clock: Any, steps: NDArray[Any], beliefs: Floats
) -> tuple[int, int, int, int]:
    belief, spare = tables.prior.copy(), np.empty(tables.n_states)
    state, first = draw(tables.true_start, 0, stream), NO_OBSERVATION
    if len(tables.first_reading.columns):
        first = draw(tables.first_reading, state, stream)
        condition(belief, tables.first_reading, 1, 0, first)
    observation, planning = first, 0
    for number in range(len(steps)):
        step = steps[number]
        step["entropy"], step["support"] = spread(belief)
        if len(beliefs):
            for hidden in range(len(belief)):
                beliefs[number, hidden] = belief[hidden]
        clock[0] = len(steps) - number
        if tables.masked and not _has_legal_action(tables, belief):
            raise InputError("No action is available in every state that the belief allows.")
        began = nanoseconds()
        action = _act(player, belief, observation)
        planning += nanoseconds() - began
        if not is_legal(tables, belief, action):
            raise InputError(
                "The planner's action is unavailable in a state that its belief allows."
            )
        step["state"], step["action"] = state, action
        state, observation, _ = model_step(tables, state, action, stream)
        step["observation"] = observation
        if state < 0:
            return number + 1, first, state, planning
        if not update(tables, belief, action, observation, spare):
            raise ImpossibleObservationError("The belief in the true state has underflowed to 0.")
        belief, spare = spare, belief
    return len(steps), first, state, planning


class _Checked(NamedTuple):
    """A user's player. Kernels trust an action, and the filter its belief."""

    player: Player
    n_actions: int

    def act(self, belief: Floats, observation: int) -> int:
        action = self.player.act(frozen(belief.copy(), np.float64), int(observation))
        try:
            return integer("action", action, most=self.n_actions - 1)
        except InputError as error:
            raise InputError(f"The planner's {error}") from None


def play(tables: Tables, player: Player, stream: Stream, clock: Any, keep: bool) -> Episode:
    """`stream` is the environment's alone. `clock` holds the steps left, and is counted down."""
    max_steps = int(clock[0])
    loop: Callable[..., tuple[int, ...]] = _play
    if not type(player).__module__.startswith(__package__):
        loop, player = getattr(_play, "py_func", _play), _Checked(player, tables.n_actions)
    steps, beliefs = np.empty(max_steps, _STEP), np.empty((max_steps * keep, tables.n_states))
    count, first, last, planning = loop(tables, player, stream, clock, steps, beliefs)
    return Episode(steps[:count].copy(), beliefs[:count].copy(), first, last, planning / 1e9)
