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
    from plansweep.api.running import run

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
    "run",
]
__getattr__ = lazy_attributes(
    __name__, {"Results": ".api.results", "load": ".api.results", "run": ".api.running"}
)
