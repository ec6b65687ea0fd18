"""Build a POMDP or an MDP from a file in Cassandra's format."""

from functools import partial
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from plansweep.errors import InputError
from plansweep.problems.checks import Floats, flag, read_text
from plansweep.problems.mdp import FiniteMdp
from plansweep.problems.pomdp.entries import Entries
from plansweep.problems.pomdp.grammar import MAX_CELLS, SUM_TOLERANCE, Parsed
from plansweep.problems.pomdp.model import Pomdp, as_asked
from plansweep.problems.pomdp.tokens import Tokens

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_FILE_BYTES = 128 * 2**20
_MAX_OUTCOMES = 10 * MAX_CELLS
_OUTCOMES_AT_ONCE = 2**20


def read_pomdp_file(
    path: str | PathLike[str], *, gamma: float | None = None, fully_observed: bool = False
) -> Pomdp | FiniteMdp:
    """A file without `observations` is an MDP, whatever its name. Costs become negative rewards.

    Args:
        gamma: In place of the file's discount.
    """
    flag("fully_observed", fully_observed)
    parsed = Parsed(Tokens(read_text(path, MAX_FILE_BYTES), str(path)))
    transitions = _probabilities(parsed, "T")
    sensor = _probabilities(parsed, "O") if parsed.observations else None
    reward = partial(_reward, parsed.entries["R"], parsed.sign)
    by_reading = sensor if parsed.entries["R"].depends_on(3) else None
    mdp = FiniteMdp(
        transitions=transitions,
        rewards=_expected(parsed, reward, transitions, by_reading),
        gamma=parsed.gamma if gamma is None else gamma,
        start=parsed.start,
        states=parsed.states.names,
        actions=parsed.actions.names,
    )
    if parsed.observations is None:
        return mdp
    names = parsed.observations.names
    problem = Pomdp(mdp=mdp, sensor=sensor, realised_reward=reward, observations=names)
    return as_asked(problem, fully_observed)


def _reward(
    entries: Entries, sign: float, state: Any, action: Any, reached: Any, observation: Any
) -> Floats:
    return sign * entries.at(action, state, reached, observation)[0] + 0.0


def _probabilities(parsed: Parsed, keyword: str) -> "csr_array":
    """T or O, with the row s · A + a for each pair, rescaled to sum to exactly 1."""
    from scipy import sparse

    entries, tokens = parsed.entries[keyword], parsed.tokens
    n_actions, n_states, n_columns = entries.shape
    if (cells := entries.most_nonzero()) > MAX_CELLS:
        raise InputError(
            f"{tokens.source}: the {keyword} entries give {cells:,} probabilities above 0, "
            f"past the limit of {MAX_CELLS:,}."
        )
    (action, state, column), chance = entries.nonzero()
    pair = state * n_actions + action
    sums = np.bincount(pair, chance, n_states * n_actions)
    if (wrong := np.abs(sums - 1) > SUM_TOLERANCE).any():
        s, a = divmod(int(wrong.argmax()), n_actions)
        row = f"`{keyword}` for action {parsed.actions.name(a)} and state {parsed.states.name(s)}"
        if (rank := entries.at(a, s, np.arange(n_columns))[1].max()) < 0:
            raise tokens.error(len(tokens.words), f"the file ends with no {row}")
        raise tokens.error(int(rank), f"{row} sums to {sums[wrong.argmax()]:.10g}, not 1")
    return sparse.csr_array((chance / sums[pair], (pair, column)), (len(sums), n_columns))


def _expected(parsed: Parsed, reward: Any, transitions: Any, sensor: Any) -> Any:
    """r(s, a), from the outcomes that can happen. `sensor` is None if no reward depends on it."""
    moves, n_actions = transitions.tocoo(), parsed.actions.size
    state, action = np.divmod(moves.row, n_actions)
    if sensor is None:
        earned = reward(state, action, moves.col, 0)
    else:
        rows = moves.col * n_actions + action
        so_far = np.diff(sensor.indptr)[rows].cumsum()
        if so_far[-1] > _MAX_OUTCOMES:
            raise InputError(
                f"{parsed.tokens.source}: rewards that depend on the observation span "
                f"{so_far[-1]:,} outcomes, past the limit of {_MAX_OUTCOMES:,}."
            )
        earned = np.empty(len(rows))
        cuts = so_far.searchsorted(np.arange(0, so_far[-1], _OUTCOMES_AT_ONCE))
        for first, stop in pairwise([*cuts, len(rows)]):
            seen = sensor[rows[first:stop]].tocoo()
            move = first + seen.row
            each = seen.data * reward(state[move], action[move], moves.col[move], seen.col)
            earned[first:stop] = np.bincount(seen.row, each, stop - first)
    return np.bincount(moves.row, moves.data * earned, moves.shape[0]).reshape(-1, n_actions)
