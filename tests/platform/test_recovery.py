"""Commits that die halfway, damaged files, and folders of an earlier format."""

import io
import json
import shutil
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import fs

import plansweep
from plansweep.platform.store import DETAILS, Store
from plansweep.platform.store import store as store_module
from plansweep.platform.store.local_storage import LocalStorage
from plansweep.platform.store.remote_storage import RemoteStorage
from plansweep.sweeps.declarations.kind import all_tables

from support import DATA, without_circumstances
from walks import STEPS, WALKS, assert_plain_readers_agree, dies_at, stored, walk

SWEEP = ["problem=warehouse", "problem.n=12", "solver=ced", "episodes=3", "cluster=inline"]


@pytest.mark.parametrize("kind", [LocalStorage, RemoteStorage])
@pytest.mark.parametrize("earlier", [[], [4]])
def test_details_of_a_commit_that_died_halfway_are_never_seen(monkeypatch, kind, earlier):
    if kind is RemoteStorage:

        def remote(path):
            for name in ".claims", "walks", "steps", "sights", "towns":
                Path(path, name).mkdir(parents=True, exist_ok=True)
            return RemoteStorage(fs.LocalFileSystem(), str(Path(path).absolute()), path)

        monkeypatch.setattr(store_module, "open_storage", remote)
    for count in range(5):
        store = Store(out := f"out{count}")
        store.create()
        store.commit(WALKS, list(map(walk, earlier)))
        assert dies_at(count, partial(store.commit, WALKS, [walk(5)]), kind)
        assert sorted(stored(out)) == earlier
        Store(out).commit(WALKS, [walk(5, run="again")])
        assert stored(out)[5] == ("ok", "again")
        assert_plain_readers_agree(out)


@pytest.mark.parametrize("count", range(7))
def test_an_outage_at_any_step_of_a_commit_stores_its_rows_once(count):
    store = Store("out")
    store.commit(WALKS, [walk(2), walk(5, "error")])
    assert dies_at(count, lambda: store.commit(WALKS, [walk(5)]))
    store.commit(WALKS, [walk(5)])
    assert stored("out") == {2: ("ok", "r"), 5: ("ok", "r")}
    assert_plain_readers_agree("out")


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"\x28\xb5\x2f\xfd") + 6] ^= 0xFF  # Inside the first compressed page.
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("table", "damage", "to_do"),
    [
        ("trials", cut_short, 3),
        ("trials", flip_a_byte, 3),
        ("episodes", cut_short, 3),
        ("episodes", Path.unlink, 3),
        ("episodes", flip_a_byte, 3),
        ("problems", cut_short, 1),
        ("cells", cut_short, 0),
    ],
)
@pytest.mark.slow
def test_a_damaged_file_is_named_and_the_next_run_recomputes_it(cli, table, damage, to_do):
    plansweep.run([*SWEEP, "seeds=3"])
    (path,) = Path("results", table).glob("*.parquet")
    whole = plansweep.run([*SWEEP, "seeds=5"])
    expected = {name: whole[name] for name in ("trials", "episodes", "problems")}
    damage(path)
    with pytest.raises(plansweep.StoreError, match=f"{path}.*next run"):
        _ = plansweep.load("results").episodes

    status, printed = cli("run", *SWEEP, "seeds=5")
    assert status == 0
    assert str(path) in printed
    assert f"Trials: {to_do} to do" in printed
    assert list(Path("results/damaged").rglob(path.name))
    for name, rows in expected.items():
        again = plansweep.load("results")[name]
        pd.testing.assert_frame_equal(without_circumstances(again), without_circumstances(rows))
        assert len(pd.read_parquet(f"results/{name}")) == len(rows)
    assert "Trials: 0 to do" in cli("run", *SWEEP, "seeds=5")[1]


def test_any_damaged_byte_and_any_deleted_file_is_noticed():
    Store("whole").commit(WALKS, [walk(1), walk(2)])
    for file in Path("whole").glob("*/*.parquet"):
        content, table = file.read_bytes(), file.parent.name
        for place in [None, *np.random.default_rng(0).integers(len(content), size=4)]:
            out = Path(shutil.copytree("whole", f"{table}{place}"))
            path = out / table / file.name
            if place is None:
                path.unlink()
            else:
                path.write_bytes(
                    content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
                )
            store = Store(out)
            unseen = place is None and table in ("walks", "towns")
            assert store.create([WALKS]) == ([] if unseen else [str(path.absolute())])
            lacking = sorted(store.lacking_context(WALKS))
            assert lacking == ([[("j", 1)], [("j", 2)]] if table == "towns" else [])
            assert len(store.finished(WALKS)) == (2 if table == "towns" else 0)
            store.commit(WALKS, [walk(1), walk(2)])
            assert sorted(stored(out)) == [1, 2]
            assert_plain_readers_agree(out)


def test_large_details_are_read_again_only_if_they_have_changed(monkeypatch):
    steps = pa.table({"step": np.random.default_rng(0).integers(2**62, size=20_000)})
    Store("first").commit(WALKS, [walk(2) | {DETAILS: {"steps": steps}}])
    (path,) = Path(shutil.copytree("first", "out"), "steps").iterdir()
    opened, usual = [], LocalStorage.open
    monkeypatch.setattr(LocalStorage, "open", lambda s, name: opened.append(name) or usual(s, name))
    for out, read in ("first", False), ("out", True), ("out", False):
        opened.clear()
        assert Store(out).create([WALKS]) == []
        # One file of each table is always opened, for its columns.
        assert (opened.count(f"steps/{path.name}") > 1) == read
    assert len(Store("out").read_details(WALKS, STEPS)) == 20_000
    flip_a_byte(path)
    assert Store("out").create([WALKS]) == [str(path.absolute())]


def test_files_that_are_not_ours_are_left_alone():
    theirs = {}
    for table in "walks", "steps", "towns":
        Path("out", table).mkdir(parents=True)
        for name in "subjects.parquet", f"{'0' * 32}.parquet":
            pd.DataFrame({"age": [30]}).to_parquet(Path("out", table, name))
        for name in "notes.parquet", ".notes.parquet.tmp":
            Path("out", table, name).write_text("mine")
        theirs |= {path: path.read_bytes() for path in Path("out", table).iterdir()}
    for unit in range(11):
        store = Store("out")
        assert store.create([WALKS]) == []
        store.commit(WALKS, [walk(unit)])
    assert len(stored("out")) == 11
    assert {path: path.read_bytes() for path in theirs} == theirs


class BadSector(io.BytesIO):
    def read(self, *_):
        raise OSError(5, "Input/output error")


def test_a_file_that_cannot_be_read_is_not_taken_for_damaged(monkeypatch, cli):
    plansweep.run([*SWEEP, "seeds=1"])
    usual = LocalStorage.open

    def failing(self, name):
        if name.startswith("trials"):
            return pa.PythonFile(BadSector(b"x" * 100), "r")
        return usual(self, name)

    monkeypatch.setattr(LocalStorage, "open", failing)
    status, printed = cli("run", *SWEEP, "seeds=1")
    assert (status, "Input/output error" in printed) == (1, True)
    assert not Path("results/damaged").exists()


@pytest.mark.slow
def test_format_1_is_widened_by_a_run_and_a_crash_halfway_is_harmless(monkeypatch):
    shutil.copytree(DATA / "format1", "results")
    names = ("searches", "shards", "trials", "episodes", "problems", "solutions", "cells", "runs")
    before = {name: plansweep.load("results")[name] for name in names}
    for count in 0, 3, 5, 5:
        assert dies_at(count, lambda: plansweep.run(SWEEP))
        for name, rows in before.items():
            pd.testing.assert_frame_equal(plansweep.load("results")[name], rows)

    after = plansweep.run([*SWEEP, "seeds=2"])
    assert len(after.trials) == len(before["trials"]) + 2
    assert json.loads(Path("results/plansweep.json").read_text()) == {"format": 3}
    for table in all_tables().values():
        for file in Path("results", table.name).glob("*.parquet"):
            assert list(pd.read_parquet(file)) == table.schema.names
    for rows in (
        pd.read_parquet("results/problems"),
        duckdb.sql("from 'results/problems/*.parquet'").df(),
    ):
        assert rows["map_x"].notna().tolist().count(True) == 1
        assert len(rows) == 2
