"""Commits that die halfway, damaged files, and folders of an earlier format."""

import io
import itertools
import json
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import fs

import plansweep
from plansweep.platform.store import DETAILS, RUNS, Store, Table
from plansweep.platform.store import store as store_module
from plansweep.platform.store.remote_storage import RemoteStorage
from plansweep.platform.store.storage import LocalStorage
from plansweep.sweeps.schemas import TABLES

from support import DATA, without_circumstances

STEPS = Table("steps", pa.schema([("name", pa.string()), ("step", pa.int64())]), ("name", "step"))
WALKS = Table("walks", pa.schema([("name", pa.string())]), ("name",), details=(STEPS,))
SWEEP = ["problem=warehouse", "problem.n=12", "solver=ced", "episodes=3", "cluster=inline"]


def walk(name):
    return {"name": name, DETAILS: {"steps": np.array([(0,), (1,)], dtype=[("step", np.int64)])}}


class Death(BaseException):
    pass


def dies_at(monkeypatch, folder, count, action):
    """Whether `action` got as far as its write number `count`, which it did not survive."""
    writes, write = itertools.count(), folder.write

    def mortal(self, name, content):
        if not name.startswith(".claims") and next(writes) == count:
            raise Death
        write(self, name, content)

    with monkeypatch.context() as patched:
        patched.setattr(folder, "write", mortal)
        try:
            action()
        except Death:
            return True
    return False


@pytest.mark.parametrize("kind", [LocalStorage, RemoteStorage])
@pytest.mark.parametrize("earlier", [[], ["a"]])
@pytest.mark.parametrize("count", range(3))
def test_details_of_a_commit_that_died_halfway_are_never_seen(monkeypatch, kind, earlier, count):
    if kind is RemoteStorage:
        remote = RemoteStorage(fs.LocalFileSystem(), str(Path("out").absolute()), "out")
        monkeypatch.setattr(store_module, "open_storage", lambda _: remote)
    store = Store("out")
    store.create()
    store.commit(WALKS, list(map(walk, earlier)))
    assert dies_at(monkeypatch, kind, count, lambda: store.commit(WALKS, [walk("b")]))
    assert Store("out").read_details(WALKS, STEPS)["name"].to_pylist() == earlier * 2
    scanned = [part.to_pydict() for part in Store("out").scan_details(WALKS, STEPS, ["step"])]
    assert scanned == [{"step": [0, 1]} for _ in earlier]
    Store("out").commit(WALKS, [walk("b")])
    assert sorted(pd.read_parquet("out/steps")["name"]) == earlier * 2 + ["b"] * 2
    assert not list(Path("out").rglob("*.tmp"))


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
        ("problems", cut_short, 1),
        ("cells", cut_short, 0),
    ],
)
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


def test_format_1_is_widened_by_a_run_and_a_crash_halfway_is_harmless(monkeypatch):
    shutil.copytree(DATA / "format1", "results")
    names = ("searches", "shards", "trials", "episodes", "problems", "solutions", "cells", "runs")
    before = {name: plansweep.load("results")[name] for name in names}
    for count in 0, 3, 9, 13:
        assert dies_at(monkeypatch, LocalStorage, count, lambda: plansweep.run(SWEEP))
        assert json.loads(Path("results/plansweep.json").read_text()) == {"format": 1}
        for name, rows in before.items():
            pd.testing.assert_frame_equal(plansweep.load("results")[name], rows)

    after = plansweep.run([*SWEEP, "seeds=2"])
    assert len(after.trials) == len(before["trials"]) + 2
    assert json.loads(Path("results/plansweep.json").read_text()) == {"format": 2}
    for table in (RUNS, *TABLES):
        for file in Path("results", table.name).glob("*.parquet"):
            assert list(pd.read_parquet(file)) == table.schema.names
    for rows in (
        pd.read_parquet("results/problems"),
        duckdb.sql("from 'results/problems/*.parquet'").df(),
    ):
        assert rows["map_x"].notna().tolist().count(True) == 1
        assert len(rows) == 2
