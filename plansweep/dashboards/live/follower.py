"""Keep up with a folder that a sweep is writing to."""

import gc
import time
from threading import Lock

from plansweep.errors import InputError, StoreError
from plansweep.platform.store import RUNS, Store
from plansweep.sweeps.declarations.kind import cell_tables
from plansweep.sweeps.declarations.tables import CELLS
from plansweep.sweeps.results.snapshot import Scope, Snapshot, open_store

# It rests this many times as long as it last read, which leaves the processor to the sweep.
_REST = 4


class Follower:
    """Holds the latest look at a folder, which all visitors share. The folder may come and go.

    Attributes:
        snapshot: The last that could be read, if any could.
        trouble: Why the folder cannot be read at present, if it cannot.
    """

    def __init__(self, out: str, config_dir: str | None = None, scope: Scope | None = None) -> None:
        self._out, self._config_dir, self._scope = out, config_dir, scope
        self._reading, self._resting_until = Lock(), 0.0
        self._store: Store | None = None
        self._seen: object = None
        self.snapshot: Snapshot | None = None
        self.trouble = ""
        self.refresh()

    def refresh(self) -> None:
        """Read the folder again if it has changed. Until then, visitors get the earlier one."""
        if time.monotonic() < self._resting_until or not self._reading.acquire(blocking=False):
            return
        began = time.monotonic()
        try:
            self._read()
            self.trouble = ""
        except (InputError, StoreError) as error:
            self.trouble = str(error)
        finally:
            now = time.monotonic()
            self._resting_until = now + _REST * (now - began)
            self._reading.release()

    def _read(self) -> None:
        self._store = self._store or Store(self._out)
        if (signature := self._store.signature([CELLS, RUNS, *cell_tables()])) == self._seen:
            return
        snapshot = Snapshot(open_store(self._out, missing_ok=True), self._config_dir, self._scope)
        if self.snapshot:
            snapshot.prepare_like(self.snapshot)
        self._seen, self.snapshot = signature, snapshot
        # Python does not see how much DuckDB holds for earlier ones, and would not hurry.
        gc.collect()
