"""Group points by the cells of a grid, as fine a grid as a limit on the groups allows."""

import numpy as np
from numpy.typing import NDArray

from plansweep.problems.checks import Floats

_COARSER = 1.2


class Grouping:
    """Points in groups. Groups are numbered from 0, and `labels` has each point's.

    Args:
        points: (N, d), all finite.
        cell: The finest side to try. The attribute is the side that was used.
    """

    def __init__(self, points: Floats, most: int, cell: float) -> None:
        mixers = np.random.default_rng(0).integers(2**62, size=points.shape[1])
        while True:
            # Cells whose keys collide share a group, which only makes a bound looser.
            keys = np.rint((points / cell).clip(-1e15, 1e15)).astype(np.int64) @ mixers
            ordered = np.sort(keys)
            count = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
            if count <= most:
                break
            cell *= max(_COARSER, (count / most) ** (1 / points.shape[1]))
        _, self.labels, self.sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.cell, self._order = cell, np.argsort(self.labels, kind="stable")

    def reduce(self, operation: np.ufunc, values: NDArray[np.float64]) -> Floats:
        """Each group's minimum, maximum or sum of its points' values."""
        return operation.reduceat(values[self._order], np.cumsum(self.sizes) - self.sizes)
