"""What a well's depths do to the covariance: a layered graph of floors, whose edges are depths.

A node is a matrix below Σ_t for every plan that reaches it. Its edges are the grades of a well: a
plan whose depth at step t is at least a grade's may take that edge. Floors that are close are
replaced by one below them all, which keeps the layers narrow.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats
from plansweep.solvers.efe.gaussian.bound.cells import Grouping
from plansweep.solvers.efe.gaussian.bound.envelope import Envelope, SensorWell
from plansweep.solvers.efe.gaussian.limits import below_and_above

_GRADES = 32
# In the logarithm of a variance.
_FINEST_CELL = 0.002


class CovarianceLayer(NamedTuple):
    """For each node and grade, (nodes, grades): the next node, and floors on two costs.

    Attributes:
        spreads: On ½ tr(ΛS).
        epistemic: On this step's term of the telescoped sum, negated.
    """

    successors: NDArray[np.intp]
    spreads: Floats
    epistemic: Floats


def well_grades(well: SensorWell, reached: Floats) -> Floats:
    """Some of the depths that are `reached`, evenly spaced in depth plus the change in ln det R.

    Where actions move on a lattice few depths are reached, and these grades then lose nothing.
    """
    depths = np.unique([np.linspace(0, 1, 256), np.append(0, np.geomspace(1e-8, 1, 255))])
    change = np.abs(np.diff(np.linalg.slogdet(_noise(well, depths))[1], prepend=np.nan))
    change = np.nancumsum(change)
    length = depths + change / (change[-1] or 1.0)
    even = np.interp(np.linspace(0, length[-1], _GRADES, endpoint=False), length, depths)
    reached = np.sort(reached)
    return np.unique(reached.take(np.searchsorted(reached, even), mode="clip"))


def covariance_graph(
    envelope: Envelope, well: SensorWell, grades: Floats, width: int
) -> list[CovarianceLayer]:
    """The layers from the belief's covariance, with at most `width` nodes in each."""
    model, lowest, info = envelope.model, envelope.lowest, envelope.info
    A, C = model.dynamics, model.sensor_matrix
    assert lowest.sensor is not None
    noises = np.repeat(_square(lowest.sensor)[None], len(grades), axis=0)
    graded, _ = below_and_above(_noise(well, grades), well.well.far)
    noises[:, well.readings, well.readings] = graded
    floors, layers, cell = _square(envelope.floors.coupled[:1]), [], _FINEST_CELL

    def half_log_det(cov: Floats) -> Floats:
        return np.linalg.slogdet(cov[..., info, :][..., info])[1] / 2

    for step in range(len(envelope.floors.coupled)):
        readings, contracted = _conditioned(floors[:, None], C, noises)
        spreads = np.sum(envelope.preference.precision * readings, axis=(-2, -1)) / 2
        epistemic, successors = half_log_det(contracted), np.zeros(spreads.shape, np.intp)
        if step + 1 < len(envelope.floors.coupled):
            kept = contracted if model.same_cluster is None else contracted * model.same_cluster
            moved = A @ kept @ A.T
            epistemic -= half_log_det(moved + _square(envelope.highest.dynamics))
            moved = (moved + _square(lowest.dynamics)).reshape(-1, *A.shape)
            gains = envelope.coupling_gains[step + 1]
            if len(model.coupling_matrix):
                links, moved = _conditioned(moved, model.coupling_matrix, model.coupling_noise)
                if model.info is None:  # Then the gain only grows with Σ, so the floor's serves.
                    gains = np.linalg.slogdet(np.linalg.solve(model.coupling_noise, links))[1] / 2
                    gains = gains.reshape(spreads.shape)
            epistemic += gains
            floors, groups = _joined(envelope, step + 1, moved, width, cell)
            successors, cell = groups.labels.reshape(spreads.shape), groups.cell
        layers.append(CovarianceLayer(successors, spreads, epistemic))
    return layers


def _joined(
    envelope: Envelope, step: int, covs: Floats, width: int, cell: float
) -> tuple[Floats, Grouping]:
    """Groups of close covariances, and a floor for each group."""
    # Along these axes the envelope's floor and ceiling are both diagonal, and the rest nearly so.
    ceiling = np.linalg.cholesky(_square(envelope.ceilings.coupled[step]))
    axes, shares, _ = np.linalg.svd(np.linalg.solve(ceiling, envelope.floors.coupled[step]))
    back = ceiling @ axes
    covs = np.linalg.inv(back) @ covs @ np.linalg.inv(back).T
    variances = np.diagonal(covs, axis1=1, axis2=2).clip(min=1e-300)
    groups = Grouping(np.log(variances), width, max(cell / 1.5, _FINEST_CELL))
    floors = groups.reduce(np.add, covs) / groups.sizes[:, None, None]
    # Lower each mean's diagonal until every member less the floor is diagonally dominant.
    means, diagonal = floors[groups.labels], np.arange(len(back))
    deviations = np.sqrt(np.diagonal(means, axis1=1, axis2=2))
    excess = np.abs(covs - means) * deviations[:, :, None] / deviations[:, None, :]
    excess[:, diagonal, diagonal] = 0
    floors[:, diagonal, diagonal] = groups.reduce(np.minimum, variances - excess.sum(axis=2))
    # The envelope's own floor is below every plan too, and serves where that went much lower.
    sunken = ~(np.linalg.eigvalsh(floors / shares / shares[:, None])[:, 0] > 0.7)
    floors[sunken] = np.diag(shares**2)
    return back @ floors @ back.T, groups


def _conditioned(cov: Floats, matrix: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The covariance of a reading, and that of the state given it."""
    cross = matrix @ cov
    reading = cross @ matrix.T + noise
    after = cov - cross.mT @ np.linalg.solve(reading, cross)
    return reading, (after + after.mT) / 2


def _noise(well: SensorWell, depths: Floats) -> Floats:
    return well.well.near * (1 - depths[:, None, None]) + well.well.far * depths[:, None, None]


def _square(root: Floats) -> Floats:
    return root @ root.mT
