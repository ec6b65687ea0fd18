import json
import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plansweep import InputError, StoreError
from plansweep.platform.store import UNIT_COLUMNS, Store, Table, Writer

from support import wait_for

UNITS = Table(
    "units",
    pa.schema([("job", pa.string()), ("unit", pa.int64()), ("value", pa.float64()), *UNIT_COLUMNS]),
    key=("job", "unit"),
)


def row(unit, status="ok", value=0.0):
    return {"job": "j", "unit": unit, "value": value, "status": status}


def created(path="out"):
    store = Store(path)
    store.create()
    return store


ATTEMPTS = st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["ok", "error"])), max_size=4)


@given(st.lists(st.tuples(st.booleans(), ATTEMPTS), max_size=6))
def test_two_writers_leave_each_unit_once_and_success_is_final(commits):
    with tempfile.TemporaryDirectory() as folder:
        stores, expected = [created(folder), created(folder)], {}
        for writer, attempts in commits:
            stores[writer].commit(UNITS, [row(*attempt) for attempt in attempts])
            for unit, status in attempts:
                expected[unit] = "ok" if expected.get(unit) == "ok" else status
        rows = Store(folder).read(UNITS).to_pylist()
        assert [(row["unit"], row["status"]) for row in rows] == sorted(expected.items())


def test_plain_readers_see_the_same_rows():
    store, huge = created(), 2**62 + 1
    store.commit(UNITS, [row(1, "error", None), row(2, "error", None)])
    store.commit(UNITS, [row(huge, value=3), row(1, value=2.7)])
    store.commit(UNITS, [row(7)])
    assert len(list(Path("out/units").iterdir())) == 2
    for rows in pd.read_parquet("out/units"), duckdb.sql("from 'out/units/*.parquet'").df():
        rows = rows.sort_values("unit")
        assert list(rows) == UNITS.schema.names
        assert rows["unit"].tolist() == [1, 2, 7, huge]
        assert rows["value"].tolist()[0] == 2.7


def write_for_ever(path):
    store = created(path)
    for unit in range(10**6):
        store.commit(UNITS, [row(unit)])


def test_concurrent_writers_killed_at_any_moment():
    context = multiprocessing.get_context("forkserver")
    for pause in (0.0, 0.013, 0.037):
        before = len(created().finished(UNITS))
        path = Path("out").absolute()
        writers = [context.Process(target=write_for_ever, args=(path,)) for _ in range(2)]
        for writer in writers:
            writer.start()
        wait_for(lambda: len(Store("out").finished(UNITS)) > before + 20)  # noqa: B023
        time.sleep(pause)
        for writer in writers:
            os.kill(writer.pid, signal.SIGKILL)
            writer.join()
        units = sorted(pd.read_parquet("out/units")["unit"])
        assert units == list(range(len(units)))


def test_the_writer_stores_without_being_asked():
    store = created()
    with Writer(store) as writer:
        writer.add(UNITS, [row(1)])
        wait_for(lambda: len(Store("out").read(UNITS)) == 1, seconds=10)
        writer.add(UNITS, [row(2)])
    assert len(store.read(UNITS)) == 2


def test_a_failed_write_stops_the_run():
    store = created()
    Path("out/units").touch()
    with pytest.raises(StoreError, match="Cannot write"), Writer(store) as writer:
        writer.add(UNITS, [row(1)])


def test_files_are_written_replaced_and_read():
    store = created()
    for content in b"first", b"second":
        store.write_file("report/figures/a.svg", content)
        assert store.read_file("report/figures/a.svg") == content
    with pytest.raises(StoreError, match=r"b\.svg"):
        store.read_file("report/b.svg")


def test_a_newer_format_is_refused():
    created()
    Path("out/plansweep.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        Store("out")
