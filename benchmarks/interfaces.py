"""Each feature through each interface: python -m benchmarks.interfaces [SECTION …]"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import plansweep
from benchmarks.harness import best_seconds, headline, run_in_python, run_sections, seconds, table
from plansweep.problems.gaussian import read_efe_file
from plansweep.problems.mdp import read_mdp_table
from plansweep.problems.pomdp import maze, read_pomdp_file
from plansweep.problems.ssp import grid_map, gridworld, read_ssp_table

SIZES = ["Tiny", "Usual", "Ten times larger"]
# What is fixed, and then what makes a run tiny, usual and ten times larger.
RUNS = {
    "search": (
        "problem.n_actions=10",
        ["solver.horizon=2", "solver.horizon=8", "solver.horizon=9"],
    ),
    "learners": (
        "problem=warehouse problem.n=24 solver=dora,sarsa episodes=200",
        ["seeds=1", "seeds=50", "seeds=500"],
    ),
    "exact solve": (
        "problem=garnet problem.actions=6 solver=value_iteration,modified_policy_iteration",
        ["problem.states=10", "problem.states=30000", "problem.states=300000"],
    ),
    "POMCP": (
        "problem=maze problem.size=11 problem.noise=0.05 solver=pomcp",
        ["seeds=2", "seeds=200", "seeds=2000"],
    ),
    "agents": ("solver=receding_horizon solver.horizon=6", ["seeds=2", "seeds=70", "seeds=700"]),
}


def command_seconds(*arguments: object, status: int = 0, **environment: str) -> float:
    def run() -> None:
        command = [sys.executable, "-m", "plansweep", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, env=os.environ | environment)
        assert done.returncode == status, done.stderr.decode()

    return seconds(run)


def show(area: str, rows: Iterator[tuple[str, list[float]]]) -> None:
    def formatted() -> Iterator[list[str]]:
        for name, times in rows:
            cells = [
                f"{t:.3f}" if t < 0.095 else f"{t:.2f}" if t < 0.95 else f"{t:.1f}" for t in times
            ]
            headline(area, name, f"{' / '.join(cells)} s")
            yield [name, *cells, *[""] * (len(SIZES) - len(cells))]

    table(["Seconds", *SIZES], formatted())


def instant() -> None:
    cases = {
        "`--help`": (["--help"], 0),
        "`list`": (["list"], 0),
        "A misspelt key": (["run", "problem=warehouse", "solver=dora", "solver.alpah=1"], 2),
        "A value out of range": (["run", "problem=warehouse", "solver=dora", "solver.alpha=7"], 2),
    }
    show(
        "Command",
        (
            (name, [min(command_seconds(*arguments, status=status) for _ in range(3))])
            for name, (arguments, status) in cases.items()
        ),
    )


def _run_rows(feature: str, folder: Path) -> Iterator[tuple[str, list[float]]]:
    fixed, sizes = RUNS[feature]
    sweeps = [[*fixed.split(), size] for size in sizes]
    outs = [folder / size for size in SIZES]

    def commands(*more: str, **environment: str) -> list[float]:
        return [
            command_seconds("run", *sweep, *more, f"out={out}{len(more)}", **environment)
            for sweep, out in zip(sweeps, outs, strict=True)
        ]

    def reading(name: str) -> list[float]:
        return [command_seconds(name, f"{out}0") for out in outs]

    empty = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    cold = command_seconds("run", *sweeps[0], "cluster=inline", f"out={folder / 'cold'}", **empty)
    yield "command, inline, nothing compiled yet", [cold]
    for sweep in sweeps:  # Fills the caches of this process and of the disk.
        run_in_python(*sweep, "cluster=inline", "seeds=1")
    yield "command, inline", commands("cluster=inline")
    yield "command, default", commands()
    yield "command, Ray", commands("cluster=local", "cluster.workers=2")
    yield "Python, inline", [run_in_python(*sweep, "cluster=inline")[0] for sweep in sweeps]
    yield "Python, Ray", [run_in_python(*sweep, "cluster.workers=2")[0] for sweep in sweeps]
    yield "a rerun with nothing to do", commands()
    yield "`status`", reading("status")
    if feature == "search":
        yield "`verify`", reading("verify")
    yield "`report`", reading("report")
    loads = (lambda out=out: plansweep.load(f"{out}0").episodes for out in outs)
    yield "`load`, with episodes", [best_seconds(load, at_least=0) for load in loads]


def runs() -> None:
    def rows() -> Iterator[tuple[str, list[float]]]:
        for feature in RUNS:
            with tempfile.TemporaryDirectory() as folder:
                for name, times in _run_rows(feature, Path(folder)):
                    yield f"{feature}: {name}", times

    show("Runs", rows())


def _transitions(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    state, action, _ = np.indices((rows // 20, 4, 5)).reshape(3, -1)
    cost = 1 + rng.random(rows).round(3)
    chances = rng.dirichlet([1] * 5, rows // 5).ravel()
    columns = {"next_state": rng.integers(rows // 20, size=rows), "probability": chances}
    return pd.DataFrame(
        {"state": state, "action": action, **columns, "cost": cost, "reward": -cost}
    )


def _csv(path: Path, rows: int) -> None:
    _transitions(rows).to_csv(path, index=False)


def _pomdp(path: Path, rows: int) -> None:
    states = rows // 4
    header = (
        f"discount: 0.9 values: cost states: {states} actions: 4 observations: 9\nO: * uniform\n"
    )
    moves = (f"T: {a} : {s} : {(s + a) % states} 1.0\n" for s in range(states) for a in range(4))
    path.write_text(header + "".join(moves))


def _map(path: Path, cells: int) -> None:
    side = round(cells**0.5)
    path.write_text(f"height {side}\nwidth {side}\nmap\n" + f"{'.' * side}\n" * side)


def _maze(path: Path, cells: int) -> None:
    side = round(cells**0.5)
    path.write_text((f"{'.' * side}\n" * side).replace(".", "G", 1))


def _efe(path: Path, actions: int) -> None:
    one, values = [[1.0]], np.linspace(-1, 1, actions)[:, None].tolist()
    parts = {"sensor": {"matrix": one, "noise": one}, "actions": {"values": values, "version": "v"}}
    parts |= {"belief": {"mean": [0], "cov": one}, "preference": {"target": [1]}}
    path.write_text(
        json.dumps(dict.fromkeys(["dynamics", "control", "dynamics_noise"], one) | parts)
    )


def readers() -> None:
    cases: dict[str, tuple[Callable[[Path, int], object], Callable[[Path], object]]] = {
        "`mdp_table`, CSV rows": (_csv, read_mdp_table),
        "`mdp_table`, Parquet rows": (
            lambda path, n: _transitions(n).to_parquet(path),
            read_mdp_table,
        ),
        "`ssp_table`, CSV rows": (_csv, lambda path: read_ssp_table(path, start=0, goal=1)),
        "`pomdp_file`, entries": (_pomdp, read_pomdp_file),
        "`grid_map`, cells": (
            _map,
            lambda path: grid_map(path, start=[0, 0], goal=[5, 5], eps=0.1),
        ),
        "`maze`, cells": (_maze, maze),
        "`efe_file`, actions": (_efe, read_efe_file),
        "`tabularise`, outcomes": (
            lambda path, n: path.write_text(str(round((n / 16) ** 0.5) + 1)),
            lambda path: gridworld(size=int(path.read_text()), rewards=[[1, 1, 1]]),
        ),
    }

    def time(
        write: Callable[[Path, int], object], read: Callable[[Path], object], size: int
    ) -> float:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "input"), size)
            return best_seconds(lambda: read(path), at_least=0)

    sizes = (100, 100_000, 1_000_000)
    show("Readers", ((name, [time(*case, n) for n in sizes]) for name, case in cases.items()))


SECTIONS = instant, runs, readers

if __name__ == "__main__":
    run_sections(*SECTIONS)
