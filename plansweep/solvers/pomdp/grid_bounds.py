"""Tight bounds for a small POMDP, from backward induction over a fixed grid of likely beliefs.

The lower bound is point-based value iteration (Pineau, Gordon and Thrun, 2003). The upper one
interpolates between the grid's beliefs by the sawtooth rule (Hauskrecht, 2000). Both are exact if
the grid holds every belief that can be reached. Every run on a POMDP pays for this, so it compiles
nothing, takes about a tenth of a second, and gives every machine the same numbers.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from plansweep.problems.checks import Floats
from plansweep.problems.pomdp import Pomdp
from plansweep.solvers.pomdp.intervals import Bounds

_MOST_DENSE_ENTRIES = 1_000_000
_MOST_STEPS = 2000
_MOST_BELIEFS = 400
# In multiplications, over all steps.
_MOST_WORK = 2e8
# What a pass over beliefs × successors costs, beside the multiplications of its sparse product.
_WORK_A_SUCCESSOR = 6
_MOST_CORNERS = 20
_DIGITS = 7


class _Grid(NamedTuple):
    """N beliefs, and the M weighted beliefs that follow them.

    Attributes:
        beliefs: (N, S). The first are those in which an episode begins.
        successors: (M, S): P(s', o | b, a), for each (b, a, o) that can happen.
        origins: Each successor's belief, action and observation, as three arrays.
    """

    beliefs: Floats
    successors: Floats
    origins: tuple[Any, ...]


def is_small(model: Pomdp, max_steps: int) -> bool:
    """Whether `grid_bounds` takes it. It must also have no mask, and start from its prior."""
    entries = model.mdp.rewards.size * max(model.n_states, model.n_observations)
    fits = max(entries, model.mdp.rewards.size * max_steps) <= _MOST_DENSE_ENTRIES
    fits &= max_steps <= _MOST_STEPS
    return bool(fits and model.mdp.available.all() and model.starts_from_prior)


def grid_bounds(model: Pomdp, informed: Floats) -> Bounds | None:
    """For episodes of `len(informed)` steps. None if even the first beliefs are too much work.

    Args:
        informed: The fast informed bound, (steps, S, A), with layer k for k + 1 steps left.
    """
    chances, firsts = model.first_beliefs()
    grid = _grid(model, chances, firsts, len(informed))
    if len(grid.beliefs) < len(chances):
        return None
    sides = _lower(model, grid, len(informed)), _upper(model, grid, informed)
    return Bounds(*(float((chances * side[: len(chances)]).sum()) for side in sides))


def _grid(model: Pomdp, chances: Floats, firsts: list[tuple[Any, Floats]], steps: int) -> _Grid:
    """The first beliefs, and then others in order of the discounted chance of reaching them."""
    n_states, n_actions = model.mdp.rewards.shape
    moves = model.mdp.transitions.reshape(n_states, -1).T.tocsr()
    sensor = model.sensor.toarray().reshape(n_states, n_actions, -1).transpose(1, 2, 0)
    turns: Iterator[int] = count()
    waiting: list[Any] = []
    for chance, (states, weights) in zip(chances, firsts, strict=True):
        waiting.append((-np.inf, next(turns), chance, np.bincount(states, weights, n_states)))
    # The upper bound leans on the certain beliefs, even where none can be reached.
    for certain in np.eye(n_states) if n_states <= _MOST_CORNERS else ():
        waiting.append((-1.0, next(turns), 0.1 / n_states, certain))
    beliefs: list[Floats] = []
    successors, origins, seen, work = [], [], set(), 0
    while waiting and len(beliefs) < _MOST_BELIEFS:
        order, _, weight, belief = heapq.heappop(waiting)
        key = belief.round(_DIGITS).tobytes(), (belief > 0).tobytes()
        if key in seen and order > -np.inf:
            continue
        joint = (moves @ belief).reshape(n_actions, 1, n_states) * sensor
        possible = joint.any(axis=2)
        work += np.count_nonzero(joint) + _WORK_A_SUCCESSOR * np.count_nonzero(possible) + n_states
        if work * (len(beliefs) + 1) * max(steps, n_states) > _MOST_WORK:
            break
        origins += [(len(beliefs), *way) for way in np.argwhere(possible).tolist()]
        seen.add(key)
        beliefs.append(belief)
        for after in joint[possible]:
            successors.append(after)
            reach = weight * after.sum() * min(model.mdp.gamma, 0.99)
            heapq.heappush(waiting, (-reach, next(turns), reach, after / after.sum()))
    columns = tuple(np.array(origins, np.int64).reshape(-1, 3).T)
    return _Grid(
        np.reshape(beliefs, (-1, n_states)), np.reshape(successors, (-1, n_states)), columns
    )


def _backed_up(model: Pomdp, grid: _Grid, rewards: Floats, values: Floats) -> Floats:
    """(N, A): each action's value, from the `values` of the weighted successors."""
    pairs = grid.origins[0] * model.n_actions + grid.origins[1]
    return rewards + model.mdp.gamma * np.bincount(pairs, values, rewards.size).reshape(
        rewards.shape
    )


def _lower(model: Pomdp, grid: _Grid, steps: int) -> Floats:
    """Each belief's value under a plan that is built for it, a step at a time."""
    mdp, (n_beliefs, n_states) = model.mdp, grid.beliefs.shape
    sensor = model.sensor.toarray().reshape(n_states, model.n_actions, -1).transpose(1, 2, 0)
    successors, rewards = (
        sparse.csr_array(grid.successors),
        sparse.csr_array(grid.beliefs) @ mdp.rewards,
    )
    vectors, every = np.zeros((n_beliefs, n_states)), np.arange(n_beliefs)
    # After an observation that a belief rules out, its plan goes on as the first belief's does.
    sequels = np.zeros((n_beliefs, model.n_actions, model.n_observations), np.int64)
    for _ in range(steps):
        scores = successors @ vectors.T
        sequels[grid.origins] = best = scores.argmax(axis=1)
        values = _backed_up(model, grid, rewards, scores[np.arange(len(best)), best])
        actions = values.argmax(axis=1)
        futures = (sensor[actions] * vectors[sequels[every, actions]]).sum(axis=1)
        after = (mdp.transitions @ futures.T).reshape(n_states, -1, n_beliefs)[:, actions, every]
        vectors = (mdp.rewards[:, actions] + mdp.gamma * after).T
    return values.max(axis=1)


def _upper(model: Pomdp, grid: _Grid, informed: Floats) -> Floats:
    """Each belief's bound. `shares[m, n]` is how much of belief n fits under successor m."""
    beliefs, successors = sparse.csr_array(grid.beliefs), sparse.csr_array(grid.successors)
    shares = np.empty((len(grid.successors), len(grid.beliefs)))
    with np.errstate(over="ignore"):
        for column, belief in zip(shares.T, grid.beliefs, strict=True):
            column[:] = (grid.successors[:, belief > 0] / belief[belief > 0]).min(axis=1)
    rewards = beliefs @ model.mdp.rewards
    values = rewards.max(axis=1)
    certain = np.flatnonzero(np.diff(beliefs.indptr) == 1)
    states = grid.beliefs[certain].argmax(axis=1)
    for layer in informed[:-1]:
        corners = layer.max(axis=1)
        corners[states] = np.minimum(corners[states], values[certain])
        sawtooth = successors @ corners - (shares * (beliefs @ corners - values)).max(
            axis=1, initial=0.0
        )
        later = np.minimum(sawtooth, (successors @ layer).max(axis=1))
        values = _backed_up(model, grid, rewards, later).max(axis=1)
    return values
