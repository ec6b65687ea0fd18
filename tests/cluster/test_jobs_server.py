"""`plansweep submit ray`, from a host that is no part of the cluster and shares no disk with it."""

import re
import time

import pytest

import plansweep

import study
from lab import TOKEN, RayCluster, assert_refused, finished
from study import RUN, SWEEP, assert_same_rows
from support import wait_for


@pytest.fixture(scope="module")
def cluster(lab):
    return RayCluster(lab, 2, "--dashboard-host=0.0.0.0", "--num-gpus=1", JAX_PLATFORMS="cpu")


@pytest.fixture(scope="module")
def laptop(lab):
    laptop = lab.host()
    study.install(laptop.disk)
    return laptop


def submit(laptop, cluster, *arguments, port=8265, **environment):
    url = f"http://{cluster.head.address}:{port}"
    command = ["python", "-m", "plansweep", "submit", "ray", "--address", url, *arguments]
    return laptop.start(*command, **environment)


def test_a_job_is_followed_and_its_results_load(cluster, laptop, inline):
    with study.held_back(cluster.nodes):
        client = submit(laptop, cluster, "--", *RUN, RAY_ADDRESS="http://127.0.0.1:1")
        study.wait_for_trials_from(cluster.nodes, cluster.head.disk / "results")
    printed = finished(client)
    assert re.search(r"^Submitted job raysubmit_\w+$", printed, re.MULTILINE)
    assert "Results will be in /mnt/results, on the cluster's head node" in printed
    assert "PROVED" in printed
    results = assert_same_rows(cluster.head.disk / "results", inline)
    assert results.runs["command"][0].startswith("plansweep submit ray --address")
    assert TOKEN not in printed + results.runs["command"][0]


# It drops a connection that is idle for four seconds, as nginx does after a minute.
PROXY = """
import select, socket, socketserver, sys

class Forward(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection((sys.argv[1], 8265)) as server:
            other = {server: self.request, self.request: server}
            while ready := select.select(other, [], [], 4)[0]:
                if not (content := ready[0].recv(2**16)):
                    return
                other[ready[0]].sendall(content)

socketserver.ThreadingTCPServer((sys.argv[1], 8000), Forward).serve_forever()
"""


def test_a_tuning_is_followed_through_a_proxy_while_its_log_is_silent(cluster, laptop):
    cluster.head.start("python", "-c", PROXY, cluster.head.address)
    cluster.head.wait_for_port(8000)
    tuning = "tune problem=warehouse problem.n=12 solver=dora solver.iters=1,3 episodes=2 seeds=2"
    arguments = ["--", *tuning.split(), "tune.trials=2", "out=tuned"]
    client = submit(laptop, cluster, *arguments, port=8000)
    wait_for(lambda: "Submitted" in client.printed() or client.poll() is not None)
    (driver,) = wait_for(lambda: drivers(cluster))
    driver.suspend()
    time.sleep(6)
    driver.resume()
    assert finished(client).count("Results are in /mnt/tuned") == 1
    assert plansweep.load(cluster.head.disk / "tuned").tunings["won"].sum() == 1


def drivers(cluster):
    found = cluster.head.processes("plansweep submit received")
    return [process for process in found if process.cmdline()[-1] == "received"]


def test_a_job_detaches_and_a_failed_one_says_why(cluster, laptop):
    detached = submit(laptop, cluster, "--detach", "--", *SWEEP, "seeds=2", "out=~/a b; c")
    failing = submit(laptop, cluster, "--", "cluster.gpu=true", "out=gpu")
    assert "To follow it: ray job logs --follow" in finished(detached)
    assert "JAX finds no GPU on node1" in finished(failing, 1)
    wait_for(lambda: study.stored(cluster.head.disk / "a b; c") == 2)


def test_mistakes_are_caught_before_a_job_is_made(cluster, laptop):
    run = ["python", "-m", "plansweep", "run", "cluster=ray"]
    attempts = {
        "Connection refused": submit(laptop, cluster, port=1),
        "no Jobs server": submit(laptop, cluster, port=6379),
        "token": submit(laptop, cluster, RAY_AUTH_TOKEN="wrong"),
        "Did you mean horizon": submit(laptop, cluster, "--", "solver.horizn=3"),
        "not the dashboard's": laptop.start(*run, f"cluster.address={cluster.head.address}:8265"),
    }
    for complaint, process in attempts.items():
        assert_refused(process, complaint)
