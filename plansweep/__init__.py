"""Certified searches and seeded sweeps for planning research, from a laptop to a cluster."""

from typing import TYPE_CHECKING

from plansweep.errors import (
    ClusterError,
    ImpossibleObservationError,
    IncompleteEnumerationError,
    InputError,
    NoPlanError,
    StoreError,
    UnboundedError,
)
from plansweep.lazy import lazy_attributes

if TYPE_CHECKING:
    from plansweep.api.results import Results, load
    from plansweep.api.running import run, tune
    from plansweep.api.sweeping import sweep
    from plansweep.solvers.records import record

__all__ = [
    "ClusterError",
    "ImpossibleObservationError",
    "IncompleteEnumerationError",
    "InputError",
    "NoPlanError",
    "Results",
    "StoreError",
    "UnboundedError",
    "load",
    "record",
    "run",
    "sweep",
    "tune",
]
__version__ = "0.3.0"
__getattr__ = lazy_attributes(
    __name__,
    {
        **dict.fromkeys(["Results", "load"], ".api.results"),
        **dict.fromkeys(["run", "tune"], ".api.running"),
        "sweep": ".api.sweeping",
        "record": ".solvers.records",
    },
)
