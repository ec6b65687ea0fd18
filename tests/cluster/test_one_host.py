"""The embedded Ray on a host of its own: what it contacts, S3, and running out of memory."""

import ipaddress
import re

import psutil
import pytest

import plansweep

import study
from lab import finished, inner
from study import SWEEP, assert_same_sweep
from support import wait_for

PROGRAMS = ("strace",)
RUN = ["python", "-m", "plansweep", "run"]


@pytest.fixture
def host(lab):
    host = lab.host()
    study.install(host.disk)
    return host


def test_the_embedded_ray_listens_on_loopback_and_contacts_nothing_else(host):
    """The host has another address, and none of the settings that keep a test's Ray quiet."""
    (host.disk / "ray_bootstrap_config.yaml").unlink()
    kept = ("PATH", "HOME", "XDG_CACHE_HOME", "RAY_TMPDIR")
    host.environment = {name: host.environment[name] for name in kept}
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "-e", calls, "-s0", "-o", "calls"]
    with study.held_back([host]):
        driver = host.start(*trace, *RUN, *SWEEP, "cluster.workers=2")
        study.wait_for_more(host.disk / "results")
        sockets = host.run("ss", "--all", "--tcp", "--udp", "--numeric", "--no-header").splitlines()
    finished(driver)

    listening = [line.split()[4] for line in sockets if line.split()[1] in ("LISTEN", "UNCONN")]
    traced = re.findall(
        r'inet_(?:addr\(|pton\(AF_INET6, )"(.*?)"', (host.disk / "calls").read_text()
    )
    assert len(listening) >= 5
    assert len(traced) >= 20
    addresses = {*traced, *(end.rpartition(":")[0].strip("[]") for end in listening)}
    assert [a for a in addresses if not is_loopback(a)] == []


def is_loopback(address):
    return address != "*" and ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def test_a_run_on_s3_is_killed_and_resumed(lab, host, inline):
    server = lab.host()
    moto = server.start("moto_server", "--host", server.address, "--port", "9000")
    server.wait_for_port(9000)
    options = f"scheme=http&endpoint_override={server.address}:9000"
    opened = f"from pyarrow import fs; s3, _ = fs.FileSystem.from_uri('s3://lab?{options}"
    host.run("python", "-c", f"{opened}&allow_bucket_creation=true'); s3.create_dir('lab')")
    out = f"s3://lab/week?{options}"

    committed = re.compile(r"POST /lab/week/trials/\w+\.parquet\?uploadId")
    with study.held_back([host]):
        driver = host.start(*RUN, *SWEEP, "cluster.workers=1", f"out={out}")
        wait_for(lambda: committed.search(moto.printed()))
        inner(driver).kill()
    endpoint = {"AWS_ENDPOINT_URL": f"http://{server.address}:9000"}
    printed = host.run(*RUN, *SWEEP, "cluster.workers=2", "out=s3://lab/week", **endpoint)
    assert re.search(r"Trials: [1-9]\d* to do, [1-9]\d* stored", printed)
    host.run("plansweep", "report", out)

    copy = "fs.copy_files('lab/week', '/mnt/copy', source_filesystem=s3)"
    host.run("python", "-c", f"{opened}'); import os; os.mkdir('copy'); {copy}")
    assert len(assert_same_sweep(host.disk / "copy", inline).runs) == 2
    assert (host.disk / "copy/report.html").exists()


GLUTTON = """
import time
from dawdler import Dawdler

class Glutton(Dawdler):
    def start(self, setup):
        hoard = []
        for _ in range(64 * (setup.seed == 3)):
            hoard.append(b"x" * 2**27)
            time.sleep(0.02)
        return super().start(setup)
"""


def test_a_trial_that_exhausts_memory_is_recorded_and_the_rest_finish(host):
    """Ray's own guard ends it, with its threshold set 4 GB above what the machine uses now."""
    memory = psutil.virtual_memory()
    if memory.available < 12 * 2**30:
        pytest.skip("needs 12 GB of free memory")
    (host.disk / "glutton.py").write_text(GLUTTON)
    (host.disk / "conf/solver/dawdler.yaml").write_text("_target_: glutton.Glutton\n")
    threshold = (memory.total - memory.available + 4 * 2**30) / memory.total
    guard = {"RAY_memory_usage_threshold": f"{threshold:.3f}"}
    host.run(*RUN, *SWEEP, "seeds=8", "cluster.workers=1", status=1, **guard)
    trials = plansweep.load(host.disk / "results").trials
    assert trials["status"].tolist() == ["ok"] * 3 + ["error"] + ["ok"] * 4
    assert re.search(r"memory.*died 3 times", trials["error"][3], re.DOTALL)
