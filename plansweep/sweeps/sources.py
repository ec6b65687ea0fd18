"""How the driver and the workers come by a cell's problem, building it no more than they must."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from plansweep.platform.ray.parcels import Parcel
from plansweep.platform.watch import WATCH
from plansweep.sweeps.cells import Part

_KEPT = 4


@dataclass(frozen=True)
class Source:
    """A problem, as the means to build it.

    Attributes:
        run: Tells one run's problems from another's, whose code or files may have differed.
        shipped: The built problem, if it needs files, which a worker may not have.
    """

    part: Part
    run: str
    shipped: Parcel | None = field(default=None, compare=False)

    def problem(self) -> Any:
        return _built(self)

    def for_workers(self) -> "Source":
        return replace(self, shipped=_parcel(self)) if self.part.files else self

    def derived(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(problem, *arguments)`, shared by the cells of this problem."""
        return _derived(self, function, *arguments)


@lru_cache(_KEPT)
def _built(source: Source) -> Any:
    with WATCH.paused():
        return source.part.build() if source.shipped is None else source.shipped.open()


@lru_cache(_KEPT)
def _parcel(source: Source) -> Parcel:
    return Parcel(source.problem())


@lru_cache(_KEPT)
def _derived(source: Source, function: Callable[..., Any], *arguments: Any) -> Any:
    with WATCH.paused():
        return function(source.problem(), *arguments)


def forget_problems() -> None:
    """Free the memory of the problems that this process has built."""
    for cache in _built, _parcel, _derived:
        cache.cache_clear()
