"""The time limit of a worker process, and the note that it leaves if it dies.

`faulthandler` keeps the time in a thread of C code, which needs no lock that a unit could hold.
When time is up, or on a crash, it writes the Python stack to the note and the process ends. The
note's first line names the unit in progress, so that no other takes the blame.
"""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

# What importing, building a problem or compiling may take beyond the limit.
SETUP_SECONDS = 600.0
_HEADING = b"%20d %20d\n"


class CrashNote(NamedTuple):
    """A dead worker's last batch, the unit that it was at, and its stack if it could write one."""

    call: int
    position: int
    stack: str

    @classmethod
    def read(cls, path: str) -> "CrashNote":
        heading, _, stack = Path(path).read_text(errors="replace").partition("\n")
        call, position = map(int, heading.split())
        return cls(call, position, stack)

    @property
    def timed_out(self) -> bool:
        return self.stack.startswith("Timeout (")


class Watch:
    """Does nothing until it is started."""

    def __init__(self) -> None:
        self._note: int | None = None
        self._limit: float | None = None
        self._call = self._pauses = 0
        # While a unit runs: when its time is up or, during a pause, how much it has left.
        self._due: float | None = None

    def start(self, note: Path, limit: float | None) -> None:
        self._note, self._limit = os.open(note, os.O_WRONLY | os.O_CREAT, 0o600), limit
        os.write(self._note, _HEADING % (-1, 0))
        faulthandler.enable(self._note)
        if limit is not None:
            self._pause_for_numba()

    def begin_batch(self, call: int) -> None:
        self._call = call
        self._write_heading(0)

    def begin_unit(self, position: int) -> None:
        self._write_heading(position)
        if self._limit is not None:
            self._due = time.monotonic() + self._limit
            self._arm(self._limit)

    def end_unit(self) -> None:
        if self._due is not None:
            self._due = None
            faulthandler.cancel_dump_traceback_later()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that many units share, and that a new worker would have to do again."""
        self._pause()
        try:
            yield
        finally:
            self._resume()

    def _pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1 and self._due is not None:
            self._due -= time.monotonic()
            self._arm(self._due + SETUP_SECONDS)

    def _resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0 and self._due is not None:
            self._arm(self._due)
            self._due += time.monotonic()

    def _arm(self, seconds: float) -> None:
        assert self._note is not None
        faulthandler.dump_traceback_later(max(seconds, 1e-6), exit=True, file=self._note)

    def _write_heading(self, position: int) -> None:
        if self._note is not None:
            os.pwrite(self._note, _HEADING % (self._call, position), 0)

    def _pause_for_numba(self) -> None:
        """Numba compiles at a function's first call, which is inside a unit."""
        from numba.core import event

        watch = self

        class Compiling(event.Listener):
            def on_start(self, _: object) -> None:
                watch._pause()

            def on_end(self, _: object) -> None:
                watch._resume()

        event.register("numba:compiler_lock", Compiling())


# There is one for the process, since `faulthandler` has one timer.
WATCH = Watch()
