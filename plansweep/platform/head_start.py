"""Work in this process until a run proves long enough to be worth the start of a real pool."""

import time
from collections.abc import Callable, Set
from concurrent.futures import Future, wait

from plansweep.platform.pools import Pool, Reply
from plansweep.platform.threads import in_background
from plansweep.platform.worker import Batch, Done, Worker

# About what the pool takes to start, to load its workers and to stop.
POOL_SECONDS = 5.0
# A batch that takes this long holds a long unit, or is compiling.
_PATIENCE_SECONDS = 2.0
# The least time over which a rate is believed.
_SAMPLE_SECONDS = 0.3
_POLL_SECONDS = 0.1


class HeadStart:
    """One worker in a thread, so that a long unit cannot hold the pool's start up.

    Once the pool has started, that worker finishes its batch and takes no other.
    """

    def __init__(self, start_pool: Callable[[], Pool], units: int, workers: int) -> None:
        self._start_pool, self._left = start_pool, units
        self._worthwhile_seconds = POOL_SECONDS * max(workers, 2) / max(workers - 1, 1)
        self._worker = Worker()
        self._pool: Pool | None = None
        self._held: tuple[Batch, Future[list[Done]], float] | None = None
        # When the first batch, which imports and compiles, ended, and the units left then.
        self._first: tuple[float, int] | None = None

    @property
    def size(self) -> int:
        return 1 if self._pool is None else self._pool.size

    @property
    def idle(self) -> int:
        return int(self._held is None) if self._pool is None else self._pool.idle

    @property
    def spare(self) -> int:
        return 0 if self._pool is None else self._pool.spare

    def submit(self, batch: Batch, seconds: float) -> str:
        if self._pool is not None:
            return self._pool.submit(batch, seconds)
        answer = in_background(lambda: self._worker.run(batch, seconds))
        self._held = batch, answer, time.monotonic()
        return "here"

    def submit_copy(self, batch: Batch, seconds: float, avoid: Set[str]) -> str | None:
        if self._pool is None or "here" in avoid:
            return None
        return self._pool.submit_copy(batch, seconds, avoid)

    def collect(self) -> list[Reply]:
        replies = [] if self._pool is None else self._pool.collect()
        if self._held is not None:
            batch, answer, _ = self._held
            if wait([answer], _POLL_SECONDS if self._pool is None else 0).done:
                replies.append(Reply(batch, answer.result()))
                self._left -= sum(len(done.rows) for done in answer.result())
                self._held, self._first = None, self._first or (time.monotonic(), self._left)
        if self._pool is None and self._is_long():
            self._pool = self._start_pool()
        return replies

    def close(self) -> None:
        """Let a short batch end. A thread that leaves JAX as Python exits can abort the process."""
        if self._held is not None:
            wait([self._held[1]], _PATIENCE_SECONDS)

    def _is_long(self) -> bool:
        now = time.monotonic()
        if self._held is not None:
            return self._left > 1 and now - self._held[2] > _PATIENCE_SECONDS
        assert self._first is not None
        seconds, done = now - self._first[0], self._first[1] - self._left
        if seconds < _SAMPLE_SECONDS or self._left < 2 or not done:
            return False
        return self._left * seconds / done > self._worthwhile_seconds
