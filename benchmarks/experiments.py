"""Functions beside Ray Tune, a Hydra application beside Hydra's launchers, and the tuner's pool.

A cost is marginal: the difference in wall time between a larger and a smaller sweep, for each unit
more. Start-up, which is in both, is shown apart. The peers come from `make .venv/peers`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import plansweep
from benchmarks.harness import headline, run_sections, seconds, table

PEERS = Path(os.environ.get("PLANSWEEP_PEERS", Path(sys.prefix, "peers"))).absolute()

_OURS = """
import resource, sys
import plansweep

def trial(x, seed):
    return {"y": x * seed}

cells, cluster = int(sys.argv[2]), sys.argv[3]
plansweep.sweep(trial, {"x": range(cells)}, seeds=int(sys.argv[1]) // cells, cluster=cluster)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""
# On the same private Ray as ours, with actors reused and its loggers off, which is its fastest.
_TUNE = """
import os, sys
os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
from ray import tune
from plansweep.platform.ray.embedded import embedded_ray

with embedded_ray(2):
    tune.Tuner(
        lambda config: {"y": config["x"]},
        param_space={"x": tune.grid_search(list(range(int(sys.argv[1]))))},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(storage_path=os.getcwd(), verbose=0),
    ).fit()
"""
_APPLICATION = """
import sys
from contextlib import nullcontext
import hydra

@hydra.main(version_base=None)
def main(config):
    return config.x

if "hydra/launcher=ray" in sys.argv:
    from plansweep.platform.ray.embedded import embedded_ray
with embedded_ray(2) if "hydra/launcher=ray" in sys.argv else nullcontext():
    main()
"""
_TUNING = """
import sys, time
import plansweep

def trial(x, seed):
    began = time.time()
    while time.time() < began + 0.25:
        pass
    return {"loss": x * x, "start_time": began, "end_time": time.time()}

plansweep.tune(["solver.x=interval(-1,1)", "tune.trials=32", "out=" + sys.argv[1]], solver=trial)
"""


def _script(source: str, *arguments: object, peers: bool = False) -> tuple[float, str]:
    """Its wall time in an empty folder, and its last line."""
    variables = os.environ | ({"PYTHONPATH": str(PEERS)} if peers else {})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.py").write_text(source)
        command, done = [sys.executable, "script.py", *map(str, arguments)], []
        options = {"cwd": folder, "env": variables, "capture_output": True, "text": True}
        taken = seconds(lambda: done.append(subprocess.run(command, **options)))
    if done[0].returncode:
        raise RuntimeError(done[0].stderr[-2000:])
    return taken, done[0].stdout.strip().rpartition("\n")[2]


def _marginal(run, few: int, many: int) -> tuple[float, float, str]:
    """Milliseconds for each unit, the seconds of the smaller sweep, and the larger's last line."""
    (short, _), (long, line) = run(few), run(many)
    return 1e3 * (long - short) / (many - few), short, line


def functions() -> None:
    peer, start, _ = _marginal(lambda n: _script(_TUNE, n, peers=True), 10, 310)
    rows = [["Ray Tune", f"{peer:.3g}", "", f"{start:.1f}", ""]]
    for name, run, many in [
        ("100 cells × 1,000 seeds, on Ray", lambda n: _script(_OURS, n, 100, "local"), 100_000),
        ("The same inline", lambda n: _script(_OURS, n, 100, "inline"), 100_000),
        ("10,000 cells × 1 seed, on Ray", lambda n: _script(_OURS, n, n, "local"), 10_000),
    ]:
        each, start, megabytes = _marginal(run, 100, many)
        rows.append([name, f"{each:.3g}", f"{peer / each:.0f}x", f"{start:.1f}", megabytes])
        headline("Functions", name, f"{each:.3g} ms", f"{peer:.3g} ms", peer / each)
    table(["Sweep", "ms a trial", "Against Tune", "Smallest sweep, s", "Driver's MB"], rows)


def applications() -> None:
    rows = []
    for launcher in "plansweep", "joblib", "ray", "basic":

        def run(jobs: int, launcher: str = launcher) -> tuple[float, str]:
            arguments = "-m", f"+x=range({jobs})", f"hydra/launcher={launcher}"
            return _script(_APPLICATION, *arguments, peers=True)

        each, start, _ = _marginal(run, 4, 154)
        rows.append([launcher, f"{each:.0f}", f"{start:.1f}"])
    table(["hydra/launcher=", "ms a job", "Four jobs, s"], rows)
    ours, peer = float(rows[0][1]), min(float(row[1]) for row in rows[1:])
    headline("Hydra applications", "A job", f"{ours:.0f} ms", f"{peer:.0f} ms", peer / ours)


def tuning() -> None:
    with tempfile.TemporaryDirectory() as out:
        _script(_TUNING, out)
        trials = plansweep.load(out).trials
    span = trials["end_time"].max() - trials["start_time"].min()
    busy = (trials["end_time"] - trials["start_time"]).sum() / (2 * span)
    table(
        ["Trials of 0.25 s", "Share of two workers' time in trials"], [[len(trials), f"{busy:.1%}"]]
    )
    headline("Tuning", "Two workers busy", f"{busy:.0%}")


SECTIONS = functions, applications, tuning

if __name__ == "__main__":
    run_sections(*SECTIONS)
