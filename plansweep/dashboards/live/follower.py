"""Keep up with a folder that a sweep is writing to."""

import gc
import time
from threading import Lock

from plansweep.platform.store import Store
from plansweep.sweeps.declarations.kind import cell_tables
from plansweep.sweeps.declarations.tables import CELLS
from plansweep.sweeps.results.snapshot import Scope, Snapshot

# It rests this many times as long as it last read, which leaves the processor to the sweep.
_REST = 4


class Follower:
    """Holds the latest `snapshot`, which all visitors share."""

    def __init__(
        self, store: Store, config_dir: str | None = None, scope: Scope | None = None
    ) -> None:
        self._store, self._reading, self._resting_until = store, Lock(), 0.0
        self._seen, self.snapshot = self._signature(), Snapshot(store, config_dir, scope)

    def _signature(self) -> object:
        return self._store.signature([CELLS, *cell_tables()])

    def refresh(self) -> None:
        """Read the folder again if it has changed. Until then, visitors get the earlier one."""
        if time.monotonic() < self._resting_until or not self._reading.acquire(blocking=False):
            return
        try:
            began = time.monotonic()
            if (signature := self._signature()) != self._seen:
                snapshot = Snapshot(self._store, self.snapshot.config_dir, self.snapshot.scope)
                snapshot.prepare_like(self.snapshot)
                self._seen, self.snapshot = signature, snapshot
                # Python does not see how much DuckDB holds for earlier ones, and would not hurry.
                gc.collect()
            now = time.monotonic()
            self._resting_until = now + _REST * (now - began)
        finally:
            self._reading.release()
