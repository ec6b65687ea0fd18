"""Whether this process is compiling kernels, for code that must not import Numba to find out."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class CompilerClock:
    """Times compilations, which may nest. Numba's lock lets only one thread compile at a time.

    Attributes:
        listeners: Called, in the thread that compiles, as each outermost compilation starts.
    """

    def __init__(self) -> None:
        self.listeners: list[Callable[[], None]] = []
        # One tuple, so that another thread never sees half of a change: the seconds that finished
        # compilations took, and when the present one began.
        self._reading: tuple[float, float | None] = 0.0, None

    @property
    def is_running(self) -> bool:
        return self._reading[1] is not None

    def other_seconds(self) -> float:
        """A monotonic clock that stops while this process compiles."""
        spent, began = self._reading
        return (time.monotonic() if began is None else began) - spent

    @contextmanager
    def running(self) -> Iterator[None]:
        if self.is_running:
            yield
            return
        for listener in self.listeners:
            listener()
        spent, began = self._reading[0], time.monotonic()
        try:
            self._reading = spent, began
            yield
        finally:
            self._reading = spent + time.monotonic() - began, None


COMPILER_CLOCK = CompilerClock()
