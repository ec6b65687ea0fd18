"""Beam search: good plans quickly, with no proof. It gives a pruned search its first threshold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plansweep.solvers.enumeration.certificate import Ranking, SearchSpace
from plansweep.solvers.enumeration.pruning.nodes import (
    Advancing,
    dominated,
    require_precision,
    require_sound,
)


class BeamResult(NamedTuple):
    """The best plans that a beam found.

    Attributes:
        scale: The largest sum of absolute costs among them, or infinity if there are none.
        floor: A score that no plan is below.
    """

    ranking: Ranking
    scale: float
    floor: float
    step_evals: int


@np.errstate(invalid="ignore", over="ignore")
def beam_search(
    expander: Advancing,
    space: SearchSpace,
    width: int,
    prefix: Sequence[int] = (),
    *,
    trust_bound: bool = True,
) -> BeamResult:
    """Follow the actions numbered in `prefix`, then keep the `width` most promising prefixes.

    Promise is a prefix's lower bound, or its parent's score without `trust_bound`.

    Raises:
        InputError: If a plan scores below a bound that one of its prefixes was given.
    """
    n_actions, nodes, trail = expander.n_actions, expander.root(), []
    sizes, highest_floors, dropped, steps = np.zeros(1), np.full(1, -np.inf), math.inf, 0
    for depth in range(space.horizon):
        floors = np.fmax(nodes.child_floors(n_actions), highest_floors.repeat(n_actions))
        children = np.array([prefix[depth]]) if depth < len(prefix) else np.arange(len(floors))
        if len(children) > width and depth == 0:
            # The first actions have no bounds yet, so an even spread of them is tried.
            children, dropped = np.arange(width) * n_actions // width, -math.inf
        elif len(children) > width:
            promise = nodes.scores.repeat(n_actions)
            if trust_bound and nodes.ahead is not None:
                promise = nodes.child_floors(n_actions)
            order = np.argsort(promise, kind="stable")
            children, dropped = np.sort(order[:width]), min(dropped, floors[order[width:]].min())
        after, parents = expander.advance(nodes, depth, children), children // n_actions
        require_precision(after.scores)
        alive, steps = np.isfinite(after.scores), steps + len(children)
        alive[dominated(after, space.kept, 0.0)] = False
        sizes = (sizes[parents] + np.abs(after.scores - nodes.scores[parents]))[alive]
        nodes, highest_floors = after.only(np.flatnonzero(alive)), floors[children[alive]]
        trail.append(children[alive])
        if not alive.any():
            return BeamResult((), math.inf, float(dropped), steps)
    best = np.argsort(nodes.scores, kind="stable")[: space.kept]
    require_sound(nodes.scores, highest_floors, sizes.max())
    ranking = tuple((float(nodes.scores[i]), index_of(trail, i, n_actions)) for i in best)
    return BeamResult(ranking, float(sizes[best].max()), float(min(dropped, ranking[0][0])), steps)


def index_of(trail: Sequence[np.ndarray], node: int, n_actions: int) -> int:
    """A prefix as a number in base A. `trail` has parent · A + action for each node, by depth."""
    index = 0
    for place, children in enumerate(reversed(trail)):
        node, action = divmod(int(children[node]), n_actions)
        index += action * n_actions**place
    return index


def digits_of(index: int, space: SearchSpace) -> list[int]:
    """The numbers of a policy's actions."""
    digits = []
    for _ in range(space.horizon):
        index, digit = divmod(index, len(space.actions))
        digits.append(digit)
    return digits[::-1]


def rescored(expander: Advancing, space: SearchSpace, indices: Sequence[int]) -> Ranking:
    """The finite scores of some policies, as a pruned search computes them."""
    nodes, parents = expander.root(), np.zeros(len(indices), np.intp)
    for depth, actions in enumerate(np.array([digits_of(index, space) for index in indices]).T):
        nodes = expander.advance(nodes, depth, parents * expander.n_actions + actions)
        parents = np.arange(len(indices))
    pairs = zip(nodes.scores.tolist(), indices, strict=False)
    return tuple(sorted(pair for pair in pairs if math.isfinite(pair[0])))
