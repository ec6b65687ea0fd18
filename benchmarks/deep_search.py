"""Pruned searches, as whole commands: python -m benchmarks.deep_search [SECTION …]"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import numpy as np

import plansweep
from benchmarks.harness import cpu_seconds, headline, on_one_core, run_sections, seconds, table
from benchmarks.search import MODELS, problem_named
from plansweep.problems.actions import ActionSet

CASES = [
    ("cue_maze n_actions=17", 20, 10),
    ("cue_maze n_actions=17", 12, 1),
    ("cue_plane", 20, 1),
    ("tree_exact", 16, 1),
    ("flat_both_wells", 14, 1),
    ("flat_fixed", 20, 1),
    ("flat_sensor_well", 12, 1),
]


def pruned_command(name: str, horizon: int, *overrides: str) -> tuple[float, dict[str, Any]]:
    """The wall time of `plansweep run` into an empty folder, and the row of its search."""
    _, _, parameter = name.partition(" ")
    problem = ["problem=efe_file", f"problem.path={MODELS / name}.yaml"]
    problem = ["problem=cue_maze", f"problem.{parameter}"] if parameter else problem
    with tempfile.TemporaryDirectory() as folder:
        solver = ["solver.prune=true", f"solver.horizon={horizon}"]
        command = [sys.executable, "-m", "plansweep", "run", *problem, *solver, *overrides]
        run = partial(subprocess.run, [*command, f"out={folder}"], capture_output=True, check=True)
        taken, results = seconds(run), plansweep.load(folder)
        search = results.searches.to_dict("records")[0]
        return taken, search | {"cpu_seconds": results.shards["cpu_seconds"].sum()}


def commands() -> None:
    answers = json.loads((MODELS / "deep.json").read_text()).values()

    def row(name: str, horizon: int, top: int) -> list[str]:
        taken, search = pruned_command(name, horizon, f"solver.top={top}")
        known = min(scores.get(name, {}).get(str(horizon), np.inf) for scores in answers)
        assert search["warrant"] == "PROVED" and search["best_g"] < known + 1e-6
        case = f"{name}, H = {horizon}" + f", top {top}" * (top > 1)
        headline("Pruned search", case, f"{taken:.1f} s")
        times = (f"{time:.1f} s" for time in (search["cpu_seconds"], taken))
        counts = (f"{search[column]:.1e}" for column in ("expected", "step_evals"))
        return [case, *counts, f"{search['best_g']:.6f}", *times]

    headings = ["Problem", "Plans", "Step evaluations", "Best G", "CPU in shards", "Whole command"]
    table(headings, (row(*case) for case in CASES))


def scaling() -> None:
    (one, first), (two, second) = (
        pruned_command("tree_exact", 17, f"cluster.workers={workers}") for workers in (1, 2)
    )
    assert first["shards_digest"] == second["shards_digest"]
    headline("Pruned search", "Two actors against one", f"{two:.1f} s", f"{one:.1f} s", one / two)
    row = ["tree_exact, H = 17", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x"]
    table(["Problem", "One actor", "Two actors", "Ratio"], [row])


def _chaos(state: Any, action: Any) -> tuple[Any, Any]:
    state = 3.9 * state * (1 - state) * (0.9 + 0.1 * action[0])
    return state, state


def _both_modes(name: str, horizon: int) -> list[float]:
    from plansweep.solvers.efe import DiscreteSearch, EfeSearch
    from plansweep.solvers.enumeration import Search

    def search(prune: bool) -> Any:
        if name == "a chaotic map":
            actions = ActionSet(np.linspace(0, 1, 4)[:, None], "gains")
            return partial(Search(_chaos, actions, horizon, prune=prune).evaluate, 0.3)
        if name == "a dense discrete model":
            from benchmarks.discrete import random_problem

            dense = random_problem(101)
            return partial(DiscreteSearch(dense.model, horizon, prune=prune).evaluate, dense.belief)
        # With no floor to its noise function, this model has no bound.
        from plansweep.problems.gaussian import FlatModel, Sensor

        problem = problem_named("flat_fixed")
        (A, B, Q, sensor) = vars(problem.model).values()
        model = FlatModel(A, B, Q, Sensor(sensor.matrix, lambda x: sensor.noise * (1 + x[0] ** 2)))
        efe = EfeSearch(model, problem.actions, horizon, prune=prune)
        return partial(efe.evaluate, problem.belief, problem.preference)

    return [min(cpu_seconds(call), cpu_seconds(call)) for call in map(search, (False, True))]


def unprunable() -> None:
    def row(name: str, horizon: int) -> list[str]:
        whole, pruned = on_one_core(_both_modes, name, horizon)
        return [
            f"{name}, H = {horizon}",
            f"{whole:.2f} s",
            f"{pruned:.2f} s",
            f"{pruned / whole:.2f}",
        ]

    cases = [("a chaotic map", 15), ("a noise function", 9), ("a dense discrete model", 16)]
    table(["Nothing to prune", "Exhaustive", "Pruned", "Ratio"], (row(*case) for case in cases))


SECTIONS = commands, scaling, unprunable

if __name__ == "__main__":
    run_sections(*SECTIONS)
