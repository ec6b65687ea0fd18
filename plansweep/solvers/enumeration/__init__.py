"""Certified exhaustive search over action sequences, for any step function."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes
from plansweep.solvers.enumeration.certificate import (
    Certificate,
    SearchResult,
    SearchSpace,
    Shard,
    certify,
)
from plansweep.solvers.enumeration.selectors import OpenLoop, RecedingHorizon

if TYPE_CHECKING:
    from plansweep.solvers.enumeration.stepwise import Search

__all__ = [
    "Certificate",
    "OpenLoop",
    "RecedingHorizon",
    "Search",
    "SearchResult",
    "SearchSpace",
    "Shard",
    "certify",
]
__getattr__ = lazy_attributes(__name__, {"Search": ".stepwise"})
