"""Exact solves of MDPs and shortest paths, with one unit for each cell."""

from typing import Any

import numpy as np
import pyarrow as pa

from plansweep.sweeps.declarations.kind import Kind
from plansweep.sweeps.declarations.tables import FLOAT, Additions


def _by_step(solutions: Any) -> Any:
    """Finite-horizon values and policies are stored flat, and get their shapes back here."""
    for name in ("values", "policy"):
        column = solutions[name].to_numpy(object, copy=True)
        for row in np.flatnonzero(solutions["horizon"].notna() & solutions[name].notna()):
            column[row] = column[row].reshape(-1, int(solutions["states"].iloc[row]))
        solutions[name] = column
    return solutions


_ANSWER = [("values", pa.list_(FLOAT)), ("policy", pa.list_(pa.int32())), ("error_bound", FLOAT)]

KIND = Kind(
    __name__,
    name="solve",
    title="MDPs",
    tables=(Additions("solutions", _ANSWER),),
    unit="solve",
    order=70,
    on_load={"solutions": _by_step},
)
