"""Stand-ins for machines unlike this one: file systems with no locks, and limits on CPUs."""

import errno
import fcntl
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from plansweep import StoreError
from plansweep.platform.cpus import usable_cpus
from plansweep.platform.store import Store, lease

from walks import WALKS, assert_plain_readers_agree, stored, walk


def without_flock(monkeypatch, number, where=lambda: True):
    usual = fcntl.flock

    def flock(file, operation):
        if where():
            raise OSError(number, os.strerror(number))
        usual(file, operation)

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.parametrize("number", [524, errno.ENOLCK, errno.ENOSYS])
def test_a_folder_needs_no_flock_and_a_dead_writers_turn_ends(monkeypatch, number):
    without_flock(monkeypatch, number)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.5)
    monkeypatch.setattr(lease.Lease, "check", lambda _: None)
    Store("out").create()
    Path("out/.claims/killed-on-another-host").touch()
    Store("out").commit(WALKS, [walk(1), walk(2)])
    assert sorted(stored("out")) == [1, 2]
    assert not list(Path("out/.claims").iterdir())


def test_writers_with_and_without_flock_take_turns(monkeypatch):
    without_flock(monkeypatch, 524, lambda: threading.current_thread() is threading.main_thread())
    storage = Store("out").storage
    with ThreadPoolExecutor() as login_node:
        with storage.lock():
            waiting = login_node.submit(Store("out").commit, WALKS, [walk(1)])
            time.sleep(0.3)
            assert not Store("out").exists()
        waiting.result(30)
    assert sorted(stored("out")) == [1]
    assert_plain_readers_agree("out")


def test_a_writer_that_stalled_past_its_turn_writes_nothing(monkeypatch):
    without_flock(monkeypatch, 524)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.0)
    with pytest.raises(StoreError, match="lapsed"):
        Store("out").commit(WALKS, [walk(1)])
    assert not Store("out").exists()


def quota(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("3:cpu,cpuacct:/docker/abc\n0::/", quota("cpu", 250_000), 3),
        ("4:cpuset:/x\n3:cpu:/a/b", quota("cpu/a/b", -1) | quota("cpu/a", 400_000), 4),
        ("3:cpu:/", quota("cpu", -1), 64),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/users/me", {"users/cpu.max": "800000 100000", "users/me/cpu.max": "max 100000"}, 8),
        (None, {}, 64),
    ],
)
def test_cpu_quotas_of_either_version_and_any_level(monkeypatch, groups, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert usable_cpus(Path.cwd()) == cpus
