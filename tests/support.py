"""Helpers that several test files share."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from plansweep.problems.gaussian import Well, read_efe_file
from plansweep.sweeps.config.folders import PACKAGED
from plansweep.sweeps.identity.parts import Part

DATA = Path(__file__).parent / "data"
# Other people's benchmark files, which are not ours to ship.
PUBLIC = Path(os.environ.get("PLANSWEEP_PUBLIC", "public")).absolute()
# The columns that say where and when a unit ran.
CIRCUMSTANCES = ["seconds", "run_id", "host", "worker"]


def public_file(folder, name):
    if not (path := PUBLIC / folder / name).exists():
        pytest.skip(f"Set PLANSWEEP_PUBLIC to a folder that holds {folder}/{name}.")
    return path


def efe_problem(name):
    return read_efe_file(DATA / "efe" / f"{name}.yaml")


def random_cov(rng, size, scale=1.0):
    root = rng.normal(size=(size, 2 * size))
    return scale * root @ root.T / (2 * size)


def random_well(rng, size, reads):
    dims = rng.permutation(reads)[:2]
    ends = random_cov(rng, size, 0.05), random_cov(rng, size, 2.0)
    return Well(dims, rng.normal(size=len(dims)), 1.5, *ends)


def bits(value):
    return np.float64(value).view(np.int64)


def without_circumstances(rows):
    return rows.drop(columns=[name for name in rows if name.endswith(tuple(CIRCUMSTANCES))])


@contextlib.contextmanager
def started(*arguments):
    """`plansweep` in a process group of its own, as a shell would start it."""
    command = [sys.executable, "-m", "plansweep", *map(str, arguments)]
    process = psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        process.stdout.close()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def shipped(group, name, **changes):
    """What a packaged config builds."""
    text = (PACKAGED / group / f"{name}.yaml").read_text()
    return Part.from_config(group, name, yaml.safe_load(text) | changes).build()


def rewrite(table, edit):
    """Edit the rows of the one file of a table in `results`."""
    (path,) = Path("results", table).glob("*.parquet")
    stored = pq.read_table(path)
    rows = stored.to_pylist()
    edit(rows)
    pq.write_table(pa.Table.from_pylist(rows, stored.schema), path)
