"""The identity and the tiles of a search on a discrete model. A driver needs no JAX for them."""

import math

import numpy as np

from plansweep.digest import digest, hash_bytes
from plansweep.problems.checks import Floats
from plansweep.problems.discrete.model import DiscreteModel, Marginals
from plansweep.solvers.enumeration.certificate import SearchSpace
from plansweep.solvers.enumeration.options import SearchOptions
from plansweep.solvers.enumeration.tiling import choose_tiling


class DiscreteLayout:
    """What is fixed about a search before its belief is known."""

    def __init__(self, model: DiscreteModel, options: SearchOptions) -> None:
        model.actions.count_policies(options.horizon, prune=options.prune)
        model.check_horizon(options.horizon)
        self._actions, self._options = model.actions, options
        self._digest = digest(model, options.horizon).encode()
        tables = [*model.A, *model.B]
        size = sum(map(len, tables)) + int(math.sqrt(sum(map(np.count_nonzero, tables))))
        self.tiling = choose_tiling(len(model.actions), options.horizon, size)

    def space(self, query: Floats) -> SearchSpace:
        return self._options.space(self._actions, hash_bytes(self._digest + query.tobytes()))


def pack_belief(belief: Marginals) -> Floats:
    """The marginals as one vector, since each array passed to a program costs microseconds."""
    return np.concatenate(belief)
