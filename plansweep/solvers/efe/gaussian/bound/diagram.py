"""A tighter bound for long searches: the shortest path in a relaxed decision diagram.

The envelope grants every step its sharpest sensor and an unconstrained action. Yet a sensor is
sharp only near its well, getting there costs, and actions are few. The diagram keeps those facts.
Its nodes are pairs from the graph of means and the graph of covariances, and each plan is one path
through it, which costs no more than the plan. So the cheapest path on from a prefix's node bounds
what is left. Such diagrams are due to Andersen, Hadzic, Hooker and Tiedemann (2007).
"""

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats
from plansweep.solvers.efe.gaussian.bound.covariance_graph import (
    CovarianceLayer,
    covariance_graph,
    well_grades,
)
from plansweep.solvers.efe.gaussian.bound.envelope import Envelope, SensorWell
from plansweep.solvers.efe.gaussian.bound.mean_graph import MeanLayer, mean_graph

# Limits that keep a diagram to a second or two for twenty steps, and to 128 MB for any horizon.
_LAYER_EDGES = 2**18
_LAYER_COVARIANCE_NUMBERS = 2**14
_LAYER_PATHS = 2**22
_WIDTHS = 8, 2048
_VALUES = 2**24
_ROUNDING_PER_STEP = 1e-9


def layers_of_means(
    envelope: Envelope,
    beyond: list[Floats],
    actions: Floats,
    well: SensorWell | None,
    allowance: float,
) -> list[MeanLayer]:
    """The widest `mean_graph` that a diagram can afford."""
    nodes = min(_LAYER_EDGES // len(actions), _VALUES // (envelope.horizon * _WIDTHS[0]))
    return mean_graph(envelope, beyond, actions, well, max(nodes, 1), allowance)


class Diagram:
    """What is left of a score, beyond a step's own pragmatic cost and the quadratic in its mean.

    With a `well`, that is all the rest but -½ ln det Σ_t[I]. Without, it is the mean's part alone.
    A prefix's mark is its two nodes, as mean's node · `width` + covariance's node.
    """

    def __init__(self, envelope: Envelope, means: list[MeanLayer], well: SensorWell | None) -> None:
        horizon, n = envelope.floors.coupled.shape[:2]
        self._means, n_actions = means, means[0].costs.shape[1]
        # The covariances get what the means leave, which is much if actions move on a lattice.
        nodes = max(len(layer.costs) for layer in self._means)
        affordable = min(_LAYER_PATHS // n_actions, _VALUES // horizon) // nodes
        self._width = int(np.clip(min(affordable, _LAYER_COVARIANCE_NUMBERS // n**2), *_WIDTHS))
        grades, nothing = np.zeros(1), np.zeros((1, 1))
        self._covariances = [CovarianceLayer(nothing.astype(np.intp), nothing, nothing)] * horizon
        if well is not None:
            grades = well_grades(well, np.concatenate([layer.depths.ravel() for layer in means]))
            self._covariances = covariance_graph(envelope, well, grades, self._width)
        self._grades = [np.searchsorted(grades, x.depths, side="right") - 1 for x in self._means]
        self.first_mark = self._width
        # The cheapest path on from each pair of nodes, after each step.
        self._values = [np.zeros((1 + self._means[-1].successors.max(), 1))] * horizon
        for step in reversed(range(1, horizon)):
            self._values[step - 1] = self._cheapest(step) - _ROUNDING_PER_STEP

    @property
    def lowest(self) -> float:
        """The cheapest path of all."""
        return float(self._cheapest(0)[1, 0])

    def _cheapest(self, step: int) -> Floats:
        means, covariances, later = self._means[step], self._covariances[step], self._values[step]
        own, successors = (covariances.spreads + covariances.epistemic).T, covariances.successors.T
        cheapest = np.full((len(means.costs), own.shape[1]), np.inf)
        for nodes, costs, grades in zip(
            means.successors.T, means.costs.T, self._grades[step].T, strict=True
        ):
            paths = later.take(nodes[:, None] * later.shape[1] + successors[grades])
            np.minimum(cheapest, paths + own[grades] + costs[:, None], out=cheapest)
        return cheapest

    def follow(
        self, step: int, marks: NDArray[np.intp], choices: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        mean, cov = np.divmod(marks, self._width)
        after = self._covariances[step].successors[cov, self._grades[step][mean, choices]]
        return self._means[step].successors[mean, choices] * self._width + after

    def ahead(self, step: int, marks: NDArray[np.intp]) -> Floats:
        distinct, places = np.unique(marks, return_inverse=True)
        mean, cov = np.divmod(distinct, self._width)
        covariances, later = self._covariances[step], self._values[step]
        edges = cov[:, None] * covariances.successors.shape[1] + self._grades[step][mean]
        pairs = self._means[step].successors[mean] * later.shape[1] + covariances.successors.take(
            edges
        )
        return (covariances.epistemic.take(edges) + later.take(pairs)).take(places, axis=0)
