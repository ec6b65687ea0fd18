"""Where plans can take the mean: a layered graph with boxes as nodes, and actions as edges.

The means of all prefixes that reach a node lie in its box. Boxes that are close are joined, which
keeps the layers narrow. Node 0 of every layer is all of space, for prefixes too costly to follow.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats
from plansweep.solvers.efe.gaussian.bound.cells import Grouping
from plansweep.solvers.efe.gaussian.bound.envelope import Envelope, SensorWell

# In units in which the mean's cost, or a well's exponent, is about the distance squared.
_FINEST_CELL = 0.02
_ROUNDING = 1e-12


class MeanLayer(NamedTuple):
    """For each node and action, (nodes, A): the next node, and floors on two things on the way.

    Attributes:
        costs: On the mean's cost, beyond what the linear-quadratic term has counted.
        depths: On how far the well has risen from `near` (0) to `far` (1).
    """

    successors: NDArray[np.intp]
    costs: Floats
    depths: Floats


class _Boxes(NamedTuple):
    """Centres and half-widths, (N, n), along the axes of a basis."""

    centres: Floats
    radii: Floats

    def least_norm(self, rows: Floats, offset: Floats) -> Floats:
        """A floor on ‖rows · x + offset‖ in each box, from its tangent at the centre."""
        values = self.centres @ rows.T + offset
        norms = np.linalg.norm(values, axis=1)
        slopes = values @ rows / np.maximum(norms, 1e-300)[:, None]
        return np.fmax(norms - np.sum(np.abs(slopes) * self.radii, axis=1), 0.0)


def mean_graph(
    envelope: Envelope,
    beyond: list[Floats],
    actions: Floats,
    well: SensorWell | None,
    width: int,
    allowance: float,
) -> list[MeanLayer]:
    """The layers from the belief's mean, which is node 1 of the first.

    Args:
        beyond: See `MeanCosts`.
        width: The most nodes in a layer.
        allowance: Prefixes whose costs add up to more than this are not followed.
    """
    basis, layers, cell = _basis(envelope), [], _FINEST_CELL
    weights = _sensitivity(envelope, basis, well)
    boxes = _Boxes((envelope.belief.mean @ basis)[None], np.zeros((1, len(basis))))
    spent = np.zeros(1)
    for step, rows in enumerate(beyond):
        moved = _move(envelope, step, basis, boxes, actions)
        costs = moved.least_norm(rows[:, :-1] @ basis, rows[:, -1]) ** 2
        depths = np.zeros_like(costs)
        if well is not None:
            distances = moved.least_norm(basis[well.dims], -well.well.centre) / well.well.width
            depths = -np.expm1(-(distances**2) / 2)
        spent = spent.repeat(len(actions)) + costs
        kept = (spent <= allowance) & np.isfinite(moved).all(axis=(0, 2))
        successors = np.zeros(len(costs), np.intp)
        boxes, spent = _Boxes(moved.centres[kept], moved.radii[kept]), spent[kept]
        if kept.any():
            groups = Grouping(boxes.centres * weights, width, max(cell / 1.5, _FINEST_CELL))
            successors[kept], cell = 1 + groups.labels, groups.cell
            low = groups.reduce(np.minimum, boxes.centres - boxes.radii)
            high = groups.reduce(np.maximum, boxes.centres + boxes.radii)
            boxes, spent = (
                _Boxes((low + high) / 2, (high - low) / 2),
                groups.reduce(np.minimum, spent),
            )
        by_node = (x.reshape(-1, len(actions)) for x in (successors, costs, depths))
        layers.append(MeanLayer._make(np.pad(x, ((1, 0), (0, 0))) for x in by_node))
    return layers


def _move(envelope: Envelope, step: int, basis: Floats, boxes: _Boxes, actions: Floats) -> _Boxes:
    """The box that each box and action lead to, (N · A, n)."""
    model, (middle, doubt, reach) = envelope.model, envelope.coupling(step)
    carried, coupling, count = model.dynamics @ basis, basis.T @ middle, len(actions)
    means = (boxes.centres @ carried.T)[:, None] + actions @ model.control.T
    means = means.reshape(-1, len(basis))
    radii = (boxes.radii @ np.abs(coupling @ carried).T).repeat(count, axis=0)
    if reach.any():
        spread = np.linalg.norm(boxes.radii @ np.abs(reach @ carried).T, axis=1).repeat(count)
        disturbance = np.linalg.norm(means @ reach.T, axis=1) + spread
        radii += disturbance[:, None] * np.linalg.norm(basis.T @ doubt, axis=1)
    return _Boxes(means @ coupling.T, radii + _ROUNDING * np.abs(means).sum(axis=1, keepdims=True))


def _basis(envelope: Envelope) -> Floats:
    """Orthonormal axes along which boxes stay tight: the couplings', or else the controls'."""
    model = envelope.model
    if len(model.coupling_matrix):
        return np.linalg.eigh(envelope.pull)[1]
    powers = (np.linalg.matrix_power(model.dynamics, k) for k in range(8))
    return np.linalg.svd(np.hstack([power @ model.control for power in powers]))[0]


def _sensitivity(envelope: Envelope, basis: Floats, well: SensorWell | None) -> Floats:
    """How much a unit along each axis matters over the next few steps."""
    rows = envelope.error_rows()[:, :-1]
    if well is not None:
        rows = np.vstack([rows, np.eye(len(basis))[well.dims] / well.well.width])
    powers = (np.linalg.matrix_power(envelope.model.dynamics, k) for k in range(4))
    return np.linalg.norm(np.vstack([rows @ power @ basis for power in powers]), axis=0) / 2
