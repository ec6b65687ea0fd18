"""The scheduler, inline and on pools whose faults are scripted."""

import pytest

from plansweep.platform import scheduler
from plansweep.platform.pools import InlinePool, Loss, Pool, Reply
from plansweep.platform.work import Work
from plansweep.platform.worker import Worker

from toy_jobs import Squares, run_on


class CountingPool(InlinePool):
    batches = 0

    def submit(self, batch, seconds):
        self.batches += 1
        return super().submit(batch, seconds)


def test_short_units_of_many_jobs_share_batches_and_stored_ones_are_skipped():
    pool = CountingPool()
    rows = run_on(pool, *(Work(Squares(f"{i:03}", range(10)), {3, 4}) for i in range(200)))
    assert [row["square"] for row in rows] == [0, 1, 4, 25, 36, 49, 64, 81] * 200
    assert pool.batches < 100


def test_a_batch_that_runs_over_is_handed_back_and_finished():
    pool = CountingPool()
    quick, slow = Squares("a", range(50)), Squares("b", range(5), seconds=0.3)
    rows = run_on(pool, Work(quick, set()), Work(slow, set()))
    assert [row["unit"] for row in rows] == [*range(50), *range(5)]
    assert pool.batches >= 4


def test_an_exception_is_a_row_with_its_traceback():
    rows = run_on(InlinePool(), Work(Squares("a", range(4), raises=(2,)), set()))
    assert [row["status"] for row in rows] == ["ok", "ok", "error", "ok"]
    assert "Traceback" in rows[2]["error"]
    assert "no square for 2" in rows[2]["error"]


class NodeBreakingPool(InlinePool):
    """Loses its node to every batch that holds unit 17."""

    def collect(self):
        (reply,) = super().collect()
        fatal = any(17 in units for _, units in reply.batch)
        return [Reply(reply.batch, Loss("gone", with_node=True)) if fatal else reply]


def test_a_unit_that_keeps_bringing_its_node_down_fails_alone():
    rows = run_on(NodeBreakingPool(), Work(Squares("a", range(40)), set()))
    assert [row["status"] for row in rows] == ["ok"] * 17 + ["error"] + ["ok"] * 22
    assert rows[17]["error"] == "gone\nIts node was lost 6 times."


class PoolWithASlowWorker(Pool):
    """Worker 0 answers its first batch only after worker 1 has."""

    size, spare = 2, 0

    def __init__(self, nodes):
        self.nodes, self.held, self.copies = nodes, {}, 0

    @property
    def idle(self):
        return 2 - len(self.held)

    def submit(self, batch, seconds):
        worker = min({0, 1} - self.held.keys())
        self.held[worker] = batch
        return self.nodes[worker]

    def submit_copy(self, batch, seconds, avoid):
        if self.nodes[1] in avoid:
            return None
        self.copies += 1
        return self.submit(batch, seconds)

    def collect(self):
        answering = [1, 0] if self.held.get(0) is self.held.get(1) else [1]
        batches = [self.held.pop(worker) for worker in answering if worker in self.held]
        return [Reply(batch, Worker().answer(batch, 1)) for batch in batches]


@pytest.mark.parametrize("nodes", [("slow", "quick"), ("same", "same")])
def test_an_overdue_batch_is_raced_and_recorded_once(monkeypatch, nodes):
    monkeypatch.setattr(scheduler, "_OVERDUE_SECONDS", 0.01)
    pool = PoolWithASlowWorker(nodes)
    rows = run_on(pool, Work(Squares("a", range(30)), set()))
    assert [row["square"] for row in rows] == [unit**2 for unit in range(30)]
    assert pool.copies == 1
