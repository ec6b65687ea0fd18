"""Feed units to a pool in batches, and retry those whose worker died. It knows no kind of job."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from plansweep.platform.pools import Pool, Reply
from plansweep.platform.store import Store
from plansweep.platform.tables import Row
from plansweep.platform.worker import BATCH_SECONDS, Batch, Job, failure_row

MAX_DEATHS = 3
_MAX_BATCH_UNITS = 2000

AnyJob = TypeVar("AnyJob", bound=Job, covariant=True)


@dataclass(frozen=True)
class Work(Generic[AnyJob]):
    """A job, and which of its units are stored already."""

    job: AnyJob
    stored: Set[int]

    @property
    def to_do(self) -> int:
        return len(self.job.units) - len(self.stored)

    def pending(self) -> Iterator[int]:
        return (unit for unit in self.job.units if unit not in self.stored)


def find_work(jobs: Sequence[AnyJob], store: Store) -> list[Work[AnyJob]]:
    stored: dict[str, set[int]] = {job.id: set() for job in jobs}
    for table in {job.table for job in jobs}:
        for job_id, unit in store.finished(table):
            if job_id in stored:
                stored[job_id].add(unit)
        for job_id, unit in store.lacking_context(table):
            stored.get(job_id, set()).discard(unit)
    return [Work(job, _among(stored[job.id], job.units)) for job in jobs]


def _among(stored: set[int], units: Sequence[int]) -> set[int]:
    # A range may be far too long to walk.
    if isinstance(units, range):
        return {unit for unit in stored if unit in units}
    return stored.intersection(units)


class Scheduler:
    """Runs every pending unit once, and passes each row to `record` as it arrives."""

    def __init__(
        self, work: Sequence[Work[Job]], pool: Pool, record: Callable[[Job, list[Row]], None]
    ) -> None:
        self._pool, self._record = pool, record
        self._queue = deque((item.job, item.pending()) for item in work if item.to_do)
        self._queued = sum(item.to_do for item in work)
        self._suspects: deque[tuple[Job, int]] = deque()
        self._deaths: Counter[tuple[str, int]] = Counter()
        # A job not yet timed is guessed to be like the last. Workers hand back what they cannot
        # reach in time, so a wrong guess costs little.
        self._unit_seconds: dict[str, float] = {}
        self._latest_unit_seconds = BATCH_SECONDS

    def run(self) -> None:
        in_flight = 0
        while True:
            while in_flight < self._pool.size and (batch := self._next_batch()):
                self._pool.submit(batch)
                in_flight += 1
            if not in_flight:
                return
            for reply in self._pool.collect():
                in_flight -= 1
                if reply.lost is None:
                    self._accept(reply)
                else:
                    self._retry(reply.batch, reply.lost)

    def _next_batch(self) -> Batch:
        if self._suspects:
            job, unit = self._suspects.popleft()
            return [(job, [unit])]
        batch: Batch = []
        seconds = BATCH_SECONDS
        # Batches shrink towards the end, so that all workers finish together.
        room = min(-(-self._queued // self._pool.size), _MAX_BATCH_UNITS)
        while self._queue and seconds > 0 and room > 0:
            job, pending = self._queue[0]
            each = self._unit_seconds.get(job.id, self._latest_unit_seconds)
            if units := list(islice(pending, min(max(int(seconds / each), 1), room))):
                batch.append((job, units))
                seconds -= each * len(units)
                room -= len(units)
                self._queued -= len(units)
            else:
                self._queue.popleft()
        return batch

    def _accept(self, reply: Reply) -> None:
        left_over = []
        for position, (job, units) in enumerate(reply.batch):
            rows, seconds = reply.done[position] if position < len(reply.done) else ([], 0.0)
            if rows:
                self._latest_unit_seconds = max(seconds / len(rows), 1e-6)
                self._unit_seconds[job.id] = self._latest_unit_seconds
                self._record(job, rows)
            if len(rows) < len(units):
                left_over.append((job, iter(units[len(rows) :])))
                self._queued += len(units) - len(rows)
        self._queue.extendleft(reversed(left_over))

    def _retry(self, batch: Batch, cause: str) -> None:
        """Any unit of a lost batch may have killed its worker, so each goes again alone."""
        for job, units in batch:
            for unit in units:
                self._deaths[job.id, unit] += 1
                if self._deaths[job.id, unit] < MAX_DEATHS:
                    self._suspects.append((job, unit))
                else:
                    message = f"{cause}\nIts worker died {MAX_DEATHS} times."
                    self._record(job, [failure_row(job, unit, message)])
