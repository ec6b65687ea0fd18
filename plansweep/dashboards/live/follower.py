"""Keep up with a folder that a sweep is writing to."""

import gc
import time
from threading import Lock

from plansweep.dashboards.folder import Folder
from plansweep.platform.store import RUNS, Store
from plansweep.sweeps.schemas import CELLS, SEARCHES, SHARDS, SOLUTIONS, TRIALS

_UNITS = (TRIALS, SHARDS, SOLUTIONS)
# It rests this many times as long as it last read, which leaves the processor to the sweep.
_REST = 4


class Follower:
    """Holds the latest `folder`, which all visitors share."""

    def __init__(self, store: Store, config_dir: str | None = None) -> None:
        self._store, self._reading, self._resting_until = store, Lock(), 0.0
        self._seen, self.folder = self._signature(), Folder(store, config_dir)

    def _signature(self) -> object:
        """Finished rows are only ever added, and a failure that is tried again names a new run."""
        stored = [len(self._store.finished(table)) for table in (RUNS, CELLS, SEARCHES, *_UNITS)]
        return stored, [self._store.read_failures(table)["run_id"].to_pylist() for table in _UNITS]

    def refresh(self) -> None:
        """Read the folder again if it has changed. Until then, visitors get the earlier one."""
        if time.monotonic() < self._resting_until or not self._reading.acquire(blocking=False):
            return
        try:
            began = time.monotonic()
            if (signature := self._signature()) != self._seen:
                folder = Folder(self._store, self.folder.config_dir)
                folder.prepare_like(self.folder)
                self._seen, self.folder = signature, folder
                # Python does not see how much DuckDB holds for earlier ones, and would not hurry.
                gc.collect()
            now = time.monotonic()
            self._resting_until = now + _REST * (now - began)
        finally:
            self._reading.release()
