"""Result folders on a real S3 server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import plansweep
from plansweep.platform.store import RowBatch, Store, Writer, lease
from plansweep.platform.store.remote_storage import RemoteStorage

from s3_server import SECRET, s3_server
from support import DATA, without_circumstances
from toy_jobs import SQUARES

SWEEP = ["problem=warehouse", "problem.n=12", "solver=ced", "episodes=3", "cluster=inline"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3():
    with s3_server() as uri:
        yield uri


def squares(units):
    return [{"job": "a", "unit": unit, "status": "ok"} for unit in units]


def test_every_command_takes_a_uri(s3, cli):
    out = s3("all%20commands")
    search = ["problem=efe_file", f"problem.path={next((DATA / 'format1/inputs').glob('*.yaml'))}"]
    assert cli("run", *search, "solver.horizon=2", "cluster=inline", f"out={out}")[0] == 0
    plansweep.run([*SWEEP, "seeds=2", f"out={out}"])
    assert "1 to do, 2 stored" in cli("run", *SWEEP, "seeds=3", f"out={out}")[1]
    there, here = plansweep.load(out), plansweep.run([*SWEEP, "seeds=3"])
    assert there.path == out
    for table in "trials", "episodes":
        pd.testing.assert_frame_equal(*(without_circumstances(r[table]) for r in (there, here)))
    assert cli("status", out)[0] == cli("verify", out)[0] == 0
    assert cli("replay", out, there.trials["trial_id"][0])[0] == 0
    Store(out).publish({"report/a.svg.gz": b"as it is"})
    assert Store(out).read_file("report/a.svg.gz") == b"as it is"
    assert [path.name for path in Path().iterdir()] == ["results"]


def test_a_file_uri_is_a_plain_folder():
    results = plansweep.run([*SWEEP, "seeds=1", f"out={Path('a b').absolute().as_uri()}"])
    assert results.path == Path("a b").absolute()


def test_bad_uris_stop_before_any_work(s3, cli):
    for secret in s3("x").replace("//", f"//key:{SECRET}@"), f"{s3('x')}&sig={SECRET}":
        status, printed = cli("run", *SWEEP, f"out={secret}")
        assert (status, "credentials" in printed, SECRET in printed) == (2, True, False)
    status, printed = cli("run", *SWEEP, f"out={s3('x').replace('lab', 'no-such-bucket')}")
    assert (status, "cannot be a result folder" in printed) == (2, True)
    assert cli("status", s3("nothing"))[0] == 2


def test_writers_take_turns_and_readers_see_whole_files(s3):
    out, done = s3("turns"), threading.Event()
    Store(out).create()

    def write():
        store = Store(out)
        for start in range(0, 40, 5):
            store.commit(SQUARES, squares(range(start, start + 5)))

    def read():
        while not done.is_set():
            units = Store(out).read(SQUARES)["unit"].to_pylist()
            assert len(units) == len(set(units))

    with ThreadPoolExecutor(4) as threads:
        reader, writers = threads.submit(read), [threads.submit(write) for _ in range(3)]
        failures = [writer.exception() for writer in writers]
        done.set()
        assert [*failures, reader.exception()] == [None] * 4
    assert Store(out).read(SQUARES)["unit"].to_pylist() == list(range(40))


def test_a_dead_writers_turn_lapses_and_a_stalled_one_stops(s3, monkeypatch):
    store = Store(s3("lapse"))
    store.create()
    store.storage.write(".claims/dead", b"")
    monkeypatch.setattr(lease, "LEASE_SECONDS", 3.0)
    store.commit(SQUARES, squares([1]))
    assert store.storage.entries(".claims") == {}

    now = time.time
    with store.storage.lock(), monkeypatch.context() as later:
        later.setattr(time, "time", lambda: now() + 60)
        with pytest.raises(OSError, match="lapsed"):
            store.storage.write("late", b"")


def test_an_outage_is_waited_out(s3, monkeypatch):
    """The first upload of rows does not arrive. The next does, but its answer is lost."""
    store, upload, outcomes = Store(s3("outage")), RemoteStorage.write, [True, False]
    store.create()

    def flaky(self, name, content):
        if not (name.startswith("squares") and outcomes):
            return upload(self, name, content)
        if outcomes.pop():
            upload(self, name, content)
        raise OSError("Connection reset")

    monkeypatch.setattr(RemoteStorage, "write", flaky)
    monkeypatch.setattr(RemoteStorage, "commit_seconds", 0.05)
    with Writer(store, "r") as writer:
        writer.add(SQUARES, RowBatch.of(SQUARES, squares(range(3))))
    assert not outcomes
    assert Store(store.path).read(SQUARES)["unit"].to_pylist() == [0, 1, 2]
