"""`plansweep submit slurm` under a real Slurm of two nodes."""

import os
import re

import pytest

import plansweep

import study
from study import RUN, SWEEP, assert_same_rows, assert_same_sweep, held_back, stored, wait_for_more
from support import wait_for

PROGRAMS = ("ps", "munged", "sbatch", "slurmctld", "slurmd")
CONFIG = """
ClusterName=lab
SlurmctldHost=node1
SlurmUser=root
AuthInfo=socket=/mnt/munge,cred_expire=5
StateSaveLocation=/mnt/state
SlurmdSpoolDir=/mnt/spool
SlurmctldPidFile=/mnt/slurmctld.pid
SlurmdPidFile=/mnt/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=2 RealMemory=4000 Gres=gpu:a100:1
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


class Slurm:
    """Its nodes share the folder `work`, as a cluster's share their users' homes."""

    def __init__(self, lab):
        self.nodes, self.work = [lab.host(), lab.host()], lab.folder / "work"
        self.login, key = self.nodes[0], lab.folder / "munge.key"
        key.write_bytes(os.urandom(64))
        key.chmod(0o600)
        (lab.folder / "slurm.conf").write_text(CONFIG)
        (lab.folder / "gres.conf").write_text("Name=gpu Type=a100 File=/dev/zero\n")
        study.install(self.work)
        for node in self.nodes:
            node.environment["SLURM_CONF"] = str(lab.folder / "slurm.conf")
            (node.disk / "spool").mkdir()
            files = [f"--{kind}-file=/mnt/munge.{kind}" for kind in ("pid", "log", "seed")]
            node.run("munged", "--force", f"--key-file={key}", "--socket=/mnt/munge", *files)
        self.login.start("slurmctld", "-D")
        self.login.wait_for_port(6817)
        for node in self.nodes:
            node.start("slurmd", "-D")
        wait_for(lambda: self.run("sinfo", "-h", "-p", "low", "-o", "%D %t") == "2 idle\n")

    def run(self, *command, **options):
        return self.login.run(*command, folder=self.work, **options)

    def submit(self, *arguments, whole=False, **options):
        sizes = ["--nodes", 2, *([] if whole else ["--cpus-per-node", 1])]
        return self.run(
            "python", "-m", "plansweep", "submit", "slurm", *sizes, *arguments, **options
        )

    def job(self, *arguments, **options):
        return re.search(r"Submitted job (\d+)", self.submit(*arguments, **options))[1]

    def facts(self, job):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", job)))

    def log(self, job):
        return (self.work / f"slurm-{job}.out").read_text()

    def wait(self, job, *states):
        ends = (*states, "COMPLETED", "FAILED", "CANCELLED")
        wait_for(lambda: self.facts(job)["JobState"] in ends, 200)
        assert self.facts(job)["JobState"] in states, self.log(job)

    def rays(self):
        return [process for node in self.nodes for process in node.processes("ray")]


@pytest.fixture(scope="module")
def slurm(lab):
    return Slurm(lab)


def test_two_jobs_at_once_keep_to_themselves(slurm, inline):
    """One is cancelled, and the other must not notice."""
    odd = 'it\'s $(touch oops) `touch oops` "a" #b'
    with held_back(slurm.nodes):
        kept = slurm.job("--job-name", "a #b $c", "--", *RUN, f"out={odd}")
        cancelled = slurm.job("--", *SWEEP, "out=other")
        wait_for_more(slurm.work / "other")
        study.wait_for_trials_from(slurm.nodes, slurm.work / odd)
        heads = slurm.login.processes("gcs_server --log_dir")
        tokens = {head.environ()["RAY_AUTH_TOKEN"] for head in heads}
        commands = "".join(node.run("ps", "-e", "-ww", "-o", "args") for node in slurm.nodes)
        assert slurm.run("squeue", "-h", "-j", kept, "-o", "%j") == "a #b $c\n"
        slurm.run("scancel", cancelled)
        slurm.wait(cancelled, "CANCELLED")
    assert len(tokens - {slurm.login.environment["RAY_AUTH_TOKEN"]}) == 2
    assert "dashboard.py" not in commands

    slurm.wait(kept, "COMPLETED")
    assert "Stopped. What had finished" in slurm.log(cancelled)
    assert_same_rows(slurm.work / odd, inline)
    written = [slurm.log(kept), (slurm.work / f"slurm-{kept}.sh").read_text(), commands]
    assert not any(token in text for token in tokens for text in written)
    assert not (slurm.work / "oops").exists()
    wait_for(lambda: not slurm.rays(), 20)


def test_a_job_resumes_after_a_warning_signal_and_after_preemption(slurm, inline):
    urgent = ["sbatch", "--partition=high", "--nodes=2", "--exclusive", "--wrap=true"]
    with held_back(slurm.nodes):
        job, out = slurm.job("--", *SWEEP), slurm.work / "results"
        for blow in ["scancel", "--batch", "--signal=USR1", job], urgent:
            wait_for_more(out, than=stored(out))
            slurm.run(*blow)
            slurm.wait(job, "PENDING")
    slurm.wait(job, "COMPLETED")
    assert slurm.facts(job)["Restarts"] == "2"
    lives = slurm.log(job).split(" to do, ")[1:]
    assert ["Stopped. What had finished" in life for life in lives] == [True, True, False], lives
    assert assert_same_sweep(out, inline).trials["run_id"].nunique() == 3
    wait_for(lambda: not slurm.rays(), 20)


def test_a_tuning_from_inside_another_job_has_whole_nodes_and_their_memory(slurm):
    inherited = {
        "SLURM_MEM_PER_CPU": "100",
        "SLURM_CPU_BIND": "quiet,mask_cpu:0x100000000",
        "SLURM_GPUS_PER_TASK": "8",
        "SRUN_CPUS_PER_TASK": "64",
    }
    tuning = "tune problem=warehouse problem.n=12 solver=dora solver.iters=1,3 episodes=2 seeds=2"
    job = slurm.job("--", *tuning.split(), "tune.trials=2", "out=tuned", whole=True, **inherited)
    slurm.wait(job, "COMPLETED")
    assert "cpu=4,mem=8000M" in slurm.facts(job)["TRES"]
    assert plansweep.load(slurm.work / "tuned").tunings["won"].sum() == 1


@pytest.mark.parametrize("asked", ["--gpus-per-node=a100:1", "--gres=gpu:a100:1"])
def test_slurm_takes_gpus_by_type(slurm, asked):
    job = slurm.job(asked, "--sbatch=--hold", "--", *SWEEP)
    assert slurm.facts(job)["TresPerNode"].endswith("gpu:a100:1")
    slurm.run("scancel", job)


def test_what_slurm_refuses_is_one_clear_error(slurm):
    assert "invalid partition" in slurm.submit("--partition", "none", status=2)
