"""A search and a sweep on three Ray nodes that share no disk, through one fault after another."""

import contextlib
import random
import shutil
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import plansweep

import study
from lab import TOKEN, RayCluster, assert_refused, finished, inner
from study import (
    RUN,
    SEEDS,
    SWEEP,
    TRIALS,
    assert_same_rows,
    assert_same_sweep,
    held_back,
    stored,
    wait_for_more,
    wait_for_trials_from,
)
from support import wait_for

# Ray gives a silent node up after about ten seconds, not a minute.
IMPATIENT = {"RAY_health_check_period_ms": "1000", "RAY_health_check_timeout_ms": "2000"}


@pytest.fixture(scope="module")
def cluster(lab):
    cluster = RayCluster(lab, 3, **IMPATIENT)
    study.install(cluster.head.disk)
    return cluster


@pytest.fixture
def out(cluster):
    """Where the head keeps `results`, which starts empty."""
    shutil.rmtree(cluster.head.disk / "results", ignore_errors=True)
    return cluster.head.disk / "results"


def command(cluster, *arguments):
    on_ray = ["cluster=ray", f"cluster.address={cluster.address}"]
    return ["python", "-m", "plansweep", "run", *on_ray, *arguments]


def start(cluster, *arguments):
    return cluster.head.start(*command(cluster, *arguments))


def hosts(rows):
    return set(rows["host"])


def busy_actor(node):
    return wait_for(lambda: node.processes("PlansweepActor.run"))[0]


def test_three_nodes_give_the_rows_of_one_process(cluster, out, inline):
    with held_back(cluster.nodes):
        driver = start(cluster, *RUN)
        wait_for_trials_from(cluster.nodes, out)
    printed = finished(driver)
    results = assert_same_rows(out, inline)
    assert hosts(results.shards) == hosts(results.trials) == {node.name for node in cluster.nodes}
    assert results.runs[["cluster", "workers"]].values.tolist() == [["ray", 3]]
    assert "\x1b" not in printed
    assert TOKEN not in printed + results.runs.to_json(date_format="iso")


def test_a_cluster_that_cannot_be_used_is_one_clear_error(cluster, lab, out):
    head, outsider = cluster.head, lab.host()
    (outsider.disk / "sitecustomize.py").write_text("import ray; ray.__version__ = '2.0.0'")
    attempts = {
        "Connection refused": (head, [f"cluster.address={head.address}:1"], {}),
        "cannot be reached": (head, ["cluster.address=10.77.0.250:6379"], {}),
        "token": (head, [], {"RAY_AUTH_TOKEN": "wrong"}),
        "no GPU": (head, ["cluster.gpu=true"], {}),
        "Version mismatch": (outsider, [], {"PYTHONPATH": "/mnt"}),
        "submit ray": (outsider, [], {}),
    }
    started = {
        complaint: host.start(*command(cluster, *arguments), **environment)
        for complaint, (host, arguments, environment) in attempts.items()
    }
    for complaint, process in started.items():
        assert_refused(process, complaint)
    assert not out.exists()


def test_an_actor_is_killed_in_the_search_and_another_in_the_sweep(cluster, out, inline):
    with held_back(cluster.nodes):
        driver = start(cluster, *RUN)
        busy_actor(cluster.nodes[1]).kill()
        wait_for_more(out, [TRIALS])
        busy_actor(cluster.nodes[2]).terminate()
    finished(driver)
    assert_same_rows(out, inline)


def test_a_node_is_killed_and_another_is_added(cluster, out, inline):
    with held_back(cluster.nodes):
        driver, victim = start(cluster, *RUN), cluster.nodes[1]
        wait_for_more(out)
        busy_actor(victim)
        cluster.lose(victim)
        (newcomer,) = cluster.grow(1)
        wait_for_trials_from([newcomer], out)
    finished(driver)
    assert newcomer.name in hosts(assert_same_rows(out, inline).trials)


def test_a_node_is_cut_off_and_restored(cluster, lab, out, inline):
    with held_back(cluster.nodes):
        driver, victim = start(cluster, *RUN), cluster.nodes[1]
        wait_for_more(out)
        busy_actor(victim)
        lab.cut_off(victim)
        time.sleep(3)
        lab.plug_in(victim)
        wait_for_trials_from([victim], out)
    finished(driver)
    assert victim.name in hosts(assert_same_rows(out, inline).trials)


def test_a_frozen_node_does_not_hold_up_the_end_of_a_search(cluster, out, inline):
    """Ray never gives this worker up, since its node still answers."""
    driver = start(cluster, *RUN, "solver=efe")
    actor = busy_actor(cluster.nodes[1])
    actor.suspend()
    finished(driver)
    with contextlib.suppress(psutil.NoSuchProcess):
        actor.kill()
    assert_same_rows(out, inline, ("searches", "shards"))


def test_the_driver_is_killed_at_20_random_moments(cluster, out, inline):
    """Most of a short life is start-up, so one moment in four is counted from a first commit."""
    rng, counts = random.Random(0), []
    with held_back(cluster.nodes):
        for moment in range(20):
            before = stored(out)
            # The last lives leave the search out, so that they reach the sweep.
            driver = start(cluster, *(RUN if moment < 8 else SWEEP))
            process, working = inner(driver), moment % 4 == 1
            if working:
                wait_for_more(out, than=before)
            time.sleep(rng.uniform(0, 1.1 if working else 2.5))
            process.kill()
            driver.wait()
            if (out / "plansweep.json").exists():
                results = plansweep.load(out)
                assert len(results.episodes) == 5 * len(results.trials)
                counts.append(len(results.shards) + len(results.trials))
    assert counts == sorted(counts)
    assert len(set(counts)) >= 5
    finished(start(cluster, *RUN))
    assert_same_rows(out, inline)


def test_a_full_disk_stops_the_run_and_it_resumes(cluster, out, inline):
    head = cluster.head
    head.run("sh", "-c", "mkdir small && mount -t tmpfs -o size=4m none small")
    small = Path(f"/proc/{head.init.pid}/root/mnt/small")
    with held_back(cluster.nodes):
        driver = start(cluster, *RUN, "out=small/results")
        wait_for_more(small / "results", [TRIALS])
        # Again and again, since a file that is replaced gives its room back.
        while driver.poll() is None:
            with contextlib.suppress(OSError), (small / "filler").open("ab", buffering=0) as filler:
                filler.write(bytes(2**22))
            time.sleep(0.05)
    printed = finished(driver, 1)
    assert "Cannot write to /mnt/small/results: No space left on device." in printed
    assert "Traceback" not in printed
    assert 0 < len(plansweep.load(small / "results").trials) < SEEDS
    (small / "filler").unlink()
    finished(start(cluster, *RUN, "out=small/results"))
    assert_same_rows(small / "results", inline)


def test_two_drivers_share_a_folder_and_a_truncated_file_is_recomputed(cluster, out, inline):
    for driver in [start(cluster, *SWEEP, "cluster.workers=1") for _ in range(2)]:
        finished(driver)
    assert len(assert_same_sweep(out, inline).runs) == 2

    path = max((out / "trials").glob("*.parquet"), key=lambda path: path.stat().st_size)
    lost = len(pd.read_parquet(path))
    path.write_bytes(path.read_bytes()[:1000])
    assert path.name in cluster.head.run("plansweep", "status", "results", status=1)
    printed = finished(start(cluster, *SWEEP))
    assert path.name in printed
    assert f"{lost} to do, {SEEDS - lost} stored" in printed
    assert_same_sweep(out, inline)


def test_the_head_is_killed_and_the_run_resumes_on_a_new_cluster(cluster, lab, out, inline):
    with held_back(cluster.nodes):
        driver = start(cluster, *RUN)
        wait_for_more(out)
        for node in list(cluster.nodes):
            cluster.lose(node)
    driver.wait()
    before = stored(out)

    new = RayCluster(lab, 3)
    study.install(new.head.disk)
    out = out.rename(new.head.disk / "results")
    assert f" {before} stored" in finished(start(new, *RUN))
    assert_same_rows(out, inline)
