"""Each pair's observed costs, and the weight that planners take from them."""

import math
from typing import Any, NamedTuple

import numpy as np

from plansweep.problems.checks import Floats
from plansweep.solvers.kernels import helper, in_place_kernel
from plansweep.solvers.ssp.tables import Ints, SspTables


class Estimates(NamedTuple):
    """By pair. An untried pair weighs c_min; `confidence` is L in beta · sqrt(L / n)."""

    counts: Ints
    sums: Floats
    weights: Floats
    c_min: float
    beta: float
    confidence: float


def new_estimates(tables: SspTables, beta: float, delta: float, episodes: int) -> Estimates:
    pairs, c_min = len(tables.cost), tables.rules.c_min
    confidence = math.log(2 * pairs * max(episodes, 2) / delta)
    counts, sums = np.zeros(pairs, np.int64), np.zeros(pairs)
    return Estimates(counts, sums, np.full(pairs, c_min), c_min, beta, confidence)


@helper
def observe(estimates: Estimates, pair: Any, cost: float) -> None:
    estimates.counts[pair] += 1
    estimates.sums[pair] += cost
    n = estimates.counts[pair]
    weight = estimates.sums[pair] / n
    if estimates.beta:
        weight -= estimates.beta * math.sqrt(estimates.confidence / n)
    estimates.weights[pair] = max(estimates.c_min, weight)


@in_place_kernel
def observe_all(estimates: Estimates, costs: Floats) -> None:
    for pair in range(len(costs)):
        observe(estimates, pair, costs[pair])
