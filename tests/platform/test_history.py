"""Folders that are copied, joined, pruned and compacted, by writers that may die at any step."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import pyarrow.compute as pc
import pytest

from plansweep.platform.store import Store, table_writer

from support import wait_for
from walks import STEPS, WALKS, assert_plain_readers_agree, dies_at, quick_processes, stored, walk


@pytest.fixture(autouse=True)
def eager_compaction(monkeypatch):
    monkeypatch.setattr(table_writer, "_MOST_SMALL_SEGMENTS", 2)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def made(path, *commits):
    """A folder with one segment for each list of rows."""
    Store(path).create()
    for rows in commits:
        Store(path).commit(WALKS, rows)
    return Store(path)


def statuses(path):
    return {unit: status for unit, (status, _) in stored(path).items()}


def joined(*models):
    units = set().union(*models)
    return {u: "ok" if any(m.get(u) == "ok" for m in models) else "error" for u in units}


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLANSWEEP_HISTORIES", 3))))
def test_any_history_agrees_with_a_simple_model(seed):
    rng = random.Random(seed)
    stores, models = {name: made(name) for name in "ab"}, {"a": {}, "b": {}}
    for step in range(25):
        here, there = rng.sample("ab", 2)
        before, units = models[here], rng.sample(range(12), rng.randint(1, 3))
        store = stores[here] = rng.choice([stores[here], Store(here)])
        change = rng.choice(["commit"] * 4 + ["copy", "absorb", "remove", "create"])
        if change == "copy":
            shutil.copytree(there, here, dirs_exist_ok=True)
            # A run adds to its newest file, so a folder is copied between runs.
            stores = {name: Store(name) for name in stores}
            models[here] = joined(before, models[there])
            assert statuses(here) == models[here]
            continue
        rows = [walk(unit, rng.choice(["ok", "ok", "error"]), f"r{step}") for unit in units]
        action, after = {
            "commit": (
                partial(store.commit, WALKS, rows),
                joined(before, {row["unit"]: row["status"] for row in rows}),
            ),
            "absorb": (partial(store.absorb, Store(there), [WALKS]), joined(before, models[there])),
            "remove": (
                partial(store.remove, WALKS, pc.field("unit").isin(units)),
                {unit: status for unit, status in before.items() if unit not in units},
            ),
            "create": (partial(store.create, [WALKS]), before),
        }[change]
        if dies_at(rng.randrange(15) if rng.random() < 0.5 else 999, action):
            models[here] = statuses(here)
            for unit in range(12):
                allowed = {before.get(unit), after.get(unit)}
                # A failure goes just before the row that takes its place comes.
                allowed |= {None} if allowed == {"error", "ok"} else set()
                assert models[here].get(unit) in allowed
            if rng.random() < 0.5:
                continue
            action()
        assert statuses(here) == after
        assert_plain_readers_agree(here)
        models[here] = after


@pytest.mark.parametrize("change", ["create", "remove", "absorb"])
def test_a_death_at_each_step_loses_and_doubles_nothing(change):
    made("start", [walk(1), walk(2)], [walk(5), walk(6, "error")], [walk(7)])
    other = made("other", [walk(2, run="other"), walk(6), walk(8, "error"), walk(5, "error")])
    Path("other/inputs").mkdir()
    Path(f"other/inputs/{'a' * 32}.csv").write_text("a model")
    source = {file: file.read_bytes() for file in Path("other").rglob("*") if file.is_file()}
    before = stored("start")
    action, after = {
        "create": (lambda out: Store(out).create([WALKS]), before),
        "remove": (
            lambda out: Store(out).remove(WALKS, pc.field("name").isin(["w1", "w6", "w7"])),
            {unit: before[unit] for unit in (2, 5)},
        ),
        "absorb": (
            lambda out: Store(out).absorb(other, [WALKS]),
            before | {6: ("ok", "r"), 8: ("error", "r")},
        ),
    }[change]
    for count in itertools.count(0, 1 if change == "remove" else 2):
        out = shutil.copytree("start", f"out{count}")
        died = dies_at(count, partial(action, out))
        assert before.items() & after.items() <= stored(out).items()
        action(out)
        assert stored(out) == after
        assert_plain_readers_agree(out)
        if not died:
            break
    assert {file: file.read_bytes() for file in source} == source
    assert Path(out, f"inputs/{'a' * 32}.csv").exists() == (change == "absorb")


def test_a_filter_sees_only_the_row_that_counts():
    made("a", [walk(1, run="a"), walk(2, "error", "a"), walk(3, "error", "a")])
    store = made("b", [walk(1, run="b"), walk(2, run="b"), walk(4, "error", "b")])
    shutil.copytree("a", "b", dirs_exist_ok=True)
    counted = stored("b")
    assert statuses("b") == {1: "ok", 2: "ok", 3: "error", 4: "error"}
    for run in "ab":
        units = store.read(WALKS, ["name"], pc.field("run_id") == run)["unit"].to_pylist()
        assert units == [unit for unit in counted if counted[unit][1] == run]
    store.commit(WALKS, [walk(1)])
    assert stored("b") == counted
    assert_plain_readers_agree("b")


def test_a_scan_goes_on_in_the_files_that_replace_its_own():
    store = made("out", *([walk(unit)] for unit in (1, 4, 7, 10)))
    scan = store.scan_details(WALKS, STEPS)
    parts = [next(scan)]
    store.create([WALKS])
    assert len(list(Path("out/steps").iterdir())) == 1
    names = [name for part in [*parts, *scan] for name in part["name"].to_pylist()]
    assert sorted(names) == ["w1", "w10", "w4", "w7"]


def test_a_writer_does_not_bring_back_what_was_removed_beside_it():
    writer = made("out")
    writer.commit(WALKS, [walk(1), walk(2), walk(4)])
    assert Store("out").remove(WALKS, pc.field("unit") < 3) == 2
    writer.commit(WALKS, [walk(2, run="again"), walk(5)])
    assert stored("out") == {2: ("ok", "again"), 4: ("ok", "r"), 5: ("ok", "r")}


def test_many_runs_leave_few_files(monkeypatch):
    monkeypatch.setattr(table_writer, "_MOST_SMALL_SEGMENTS", 8)
    for unit in range(30):
        store = Store("out")
        store.create([WALKS])
        store.commit(WALKS, [walk(unit)])
        assert len(list(Path("out/walks").iterdir())) <= 9
    assert sorted(stored("out")) == list(range(30))


def churn(path, role):
    """Units below 100 are only ever added. The others come and go."""
    table_writer._MOST_SMALL_SEGMENTS = 1
    for turn in itertools.count():
        store = Store(path)
        if role == "run":
            store.create([WALKS])
            store.commit(
                WALKS, [walk(len(store.read(WALKS, ["unit"], pc.field("unit") < 100)) % 100)]
            )
        elif turn % 2:
            store.remove(WALKS, pc.field("unit") >= 100)
        else:
            store.absorb(Store(path.with_name("extra")), [WALKS])


def test_a_reader_beside_processes_that_are_killed():
    made("extra", [walk(101), walk(102, "error")], [walk(104)])
    store, rng, least = made("out"), random.Random(0), 0
    context = quick_processes()
    for _ in range(int(os.environ.get("PLANSWEEP_KILLS", 1))):
        roles = ("run", "prune")
        writers = [context.Process(target=churn, args=(store.path, role)) for role in roles]
        with contextlib.ExitStack() as stack:
            for writer in writers:
                writer.start()
                stack.callback(writer.join)
                stack.callback(os.kill, writer.pid, signal.SIGKILL)
            seen = store.signature([WALKS])
            wait_for(lambda: store.signature([WALKS]) != seen)  # noqa: B023
            deadline = time.monotonic() + rng.uniform(0.3, 0.8)
            while time.monotonic() < deadline:
                units = store.read(WALKS, ["unit"], pc.field("unit") < 100)["unit"].to_pylist()
                assert units == list(range(max(least, len(units))))
                least = len(units)
                steps = store.read_details(WALKS, STEPS, pc.field("unit") < least)
                assert len(steps) == sum(unit % 3 for unit in units)
            assert all(writer.is_alive() for writer in writers)
        assert set(range(least)) <= set(stored("out"))
    assert store.create([WALKS]) == []
    assert_plain_readers_agree("out")
