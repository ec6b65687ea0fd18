"""Whole runs on stand-ins for a cluster's node and for a Mac."""

import os
import subprocess
import sys
from pathlib import Path

import plansweep

NO_FLOCK = """
import fcntl, os

def flock(file, operation, usual=fcntl.flock):
    path = os.readlink(f"/proc/self/fd/{file if isinstance(file, int) else file.fileno()}")
    if path.startswith(os.environ["SHARED"]):
        open(os.environ["SHARED"] + "/locked", "a").write(path + "\\n")
        raise OSError(524, "Unknown error 524")
    usual(file, operation)

fcntl.flock = flock
"""
NICENESS = """
import os
import plansweep

def trial(seed):
    return {"niceness": os.nice(0)}

plansweep.sweep(trial, seeds=2, cluster={"workers": 1})
"""
LIKE_A_MAC = """
import os
from ray._private import utils
from plansweep.platform.ray.embedded import embedded_ray

# Only Linux ends a process's children with it.
utils.detect_fate_sharing_support = lambda: False
group = os.getpgrp()
with embedded_ray(1):
    assert os.getpgrp() == group
"""
KERNEL = """
from plansweep.solvers.kernels import kernel

@kernel
def double(x):
    return 2 * x
"""


def python(*arguments, niceness=0, **environment):
    done = subprocess.run(
        ["nice", f"-n{niceness}", sys.executable, *arguments],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def shared_home():
    """The environment of a node whose home, caches and long TMPDIR are on a disk with no flock."""
    home = Path.cwd()
    (scratch := home / ("scratch" * 10)).mkdir()
    Path("sitecustomize.py").write_text(NO_FLOCK)
    same = dict.fromkeys(["SHARED", "HOME", "PYTHONPATH", "NUMBA_CACHE_DIR"], home)
    return same | {"TMPDIR": scratch, "RAY_TMPDIR": scratch}


def test_a_search_runs_on_ray_with_no_flock_and_a_long_tmpdir():
    environment = shared_home()
    search = ["-m", "plansweep", "run", "solver.horizon=5", "cluster.workers=1"]
    assert "Warning" not in python(*search, **environment)
    compiled = {file: file.stat().st_mtime_ns for file in Path("plansweep").glob("jax-*/*")}
    assert "PROVED" in python(*search, "out=again", **environment)
    assert compiled
    assert {file: file.stat().st_mtime_ns for file in compiled} == compiled
    assert {Path(path).parent.name for path in Path("locked").read_text().split()} == {
        "results",
        "again",
    }


def test_kernels_are_cached_for_each_processor_with_no_lock():
    environment = shared_home()
    Path("doubling.py").write_text(KERNEL)
    hits = "from doubling import double as f; f(2); print(len(f.stats.cache_hits))"
    processors = [{}, {"NUMBA_CPU_NAME": "generic"}] * 2
    printed = [python("-c", hits, **environment, **processor) for processor in processors]
    assert list(map(int, printed)) == [0, 0, 1, 1]
    assert not Path("locked").exists()


def test_workers_are_as_nice_as_their_caller():
    Path("niceness.py").write_text(NICENESS)
    python("niceness.py", niceness=2)
    assert set(plansweep.load("results").trials["niceness"]) == {min(os.nice(0) + 2, 19)}


def test_the_driver_stays_in_the_process_group_that_ctrl_c_reaches():
    python("-c", LIKE_A_MAC)
