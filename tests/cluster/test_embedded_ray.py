"""Searches on a real embedded Ray, with its processes killed."""

import ipaddress
import json
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import plansweep

from support import is_alive, random_cov, random_well, started, wait_for, without_circumstances

SEARCH = ["problem.n_actions=21", "solver.horizon=7"]


@pytest.fixture(scope="module")
def inline():
    with tempfile.TemporaryDirectory() as folder:
        return plansweep.run([*SEARCH, "cluster=inline", f"out={folder}"])


def some_shards_are_stored(more_than=0):
    return Path("results/shards").exists() and len(plansweep.load("results").shards) > more_than


def assert_same_as(inline):
    results = plansweep.load("results")
    assert results.searches["warrant"].tolist() == ["PROVED"]
    for table in ("searches", "shards"):
        pd.testing.assert_frame_equal(
            without_circumstances(results[table]),
            without_circumstances(inline[table]),
            check_exact=True,
        )
    return results.shards


def test_faults_on_the_way_to_one_certificate(inline):
    """One search is interrupted, killed with its driver, and then loses an actor."""
    with started("run", *SEARCH, "cluster.workers=1") as driver:
        wait_for(some_shards_are_stored)
        family = driver.children(recursive=True)
        connections = [
            link for process in [driver, *family] for link in asked(process.net_connections)
        ]
        commands = " ".join(part for process in family for part in asked(process.cmdline))
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(20) == 130
        printed = driver.stdout.read()
    assert f"To resume:\n  plansweep run {' '.join(SEARCH)}" in printed
    assert "Traceback" not in printed
    wait_for(lambda: not any(map(is_alive, family)), seconds=30)

    # Ray's API server is the process that asks cloud metadata addresses.
    assert "dashboard.py" not in commands
    assert "gcs_server" in commands
    ends = {end.ip for link in connections for end in (link.laddr, link.raddr) if end}
    assert ends
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in ends)

    interrupted = len(plansweep.load("results").shards)
    with started("run", *SEARCH, "cluster.workers=1") as driver:
        wait_for(lambda: some_shards_are_stored(interrupted))
        family = driver.children(recursive=True)
        driver.kill()
    wait_for(lambda: not any(map(is_alive, family)), seconds=30)
    before = plansweep.load("results")
    assert before.searches.empty

    with started("run", *SEARCH, "cluster.workers=2") as driver:
        actor = wait_for(lambda: busy_actor(driver))
        actor.kill()
        assert driver.wait(120) == 0

    shards = assert_same_as(inline)
    pd.testing.assert_frame_equal(
        shards[shards["run_id"].isin(before.runs["run_id"])], before.shards
    )
    assert shards["run_id"].nunique() == 3
    assert actor.pid not in shards["worker"].tolist()


def asked(question):
    """A process's answer, or nothing if it has just ended."""
    try:
        return question()
    except psutil.Error:
        return []


def title(process):
    return "".join(asked(process.cmdline)[:1])


def busy_actor(driver):
    for process in driver.children(recursive=True):
        if "PlansweepActor.run" in title(process):
            return process
    return None


def test_two_actors_twice_in_one_process(inline):
    plansweep.run([*SEARCH, "cluster.workers=2"])
    shards = assert_same_as(inline)
    assert shards["worker"].nunique() == 2
    assert os.getpid() not in shards["worker"].tolist()

    # Large models use a matrix library, which must not round differently on fewer threads.
    model = ["problem=efe_file", f"problem.path={large_model()}", "solver.block_size=3000"]
    on_ray = plansweep.run([*model, "cluster.workers=1", "out=ray"])
    here = plansweep.run([*model, "cluster=inline", "out=here"])
    pd.testing.assert_frame_equal(
        without_circumstances(on_ray.shards), without_circumstances(here.shards), check_exact=True
    )


def large_model(n=24):
    rng = np.random.default_rng(0)
    well = vars(random_well(rng, 3, n))
    document = {
        "dynamics": np.eye(n) + 0.03 * rng.normal(size=(n, n)),
        "control": rng.normal(size=(n, 1)),
        "dynamics_noise": random_cov(rng, n),
        "sensor": {"matrix": rng.normal(size=(3, n)), "noise": well},
        "belief": {"mean": np.zeros(n), "cov": np.eye(n)},
        "preference": {"target": [1, 2, 3]},
        "actions": {"version": "v1", "values": np.linspace(-1, 1, 9)[:, None]},
    }
    Path("large.json").write_text(json.dumps(document, default=np.ndarray.tolist))
    return "large.json"
