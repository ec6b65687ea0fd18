"""Exact solves of MDPs, shortest paths and simulators, with one unit for each cell."""

from typing import Any

import numpy as np
import pyarrow as pa

from plansweep.sweeps.declarations.kind import Kind
from plansweep.sweeps.declarations.tables import FLOAT, INT, Additions, columns


def _by_step(solutions: Any) -> Any:
    """Finite-horizon values and policies are stored flat, and get their shapes back here."""
    for name in ("values", "policy"):
        column = solutions[name].to_numpy(object, copy=True)
        for row in np.flatnonzero(solutions["horizon"].notna() & solutions[name].notna()):
            column[row] = column[row].reshape(-1, int(solutions["states"].iloc[row]))
        solutions[name] = column
    return solutions


_ANSWER = [("values", pa.list_(FLOAT)), ("policy", pa.list_(pa.int32())), ("error_bound", FLOAT)]
_SEARCH_COUNTS = columns(INT, "backups edge_scans expanded_states solved_states")

KIND = Kind(
    __name__,
    name="solve",
    title="MDPs",
    tables=(Additions("solutions", [*_ANSWER, *_SEARCH_COUNTS]),),
    unit="solve",
    order=70,
    on_load={"solutions": _by_step},
)
