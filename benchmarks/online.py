"""The online planners' speed and play: python -m benchmarks.online [SECTION …]"""

import time
from functools import cache
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import PUBLIC, headline, on_one_core, peak_bytes, run_sections, table
from examples.rover import rover
from plansweep.problems.simulators import light_dark, racetrack, rock_sample
from plansweep.problems.simulators.rocks.rules import BAD, CHECK, GOOD, PRIZE, SAMPLE
from plansweep.problems.ssp import warehouse
from plansweep.solvers.compiling import compiled, pack
from plansweep.solvers.online import Despot, Pomcp, UctOnline, run_trial, world_of

SIZES = (7, 8), (11, 11), (15, 15)
TEXTBOOK: dict[str, Any] = {"leaf": "rollout", "backup": "mean", "choice": "value"}
_SILVERS: dict[str, Any] = {"sims": 10_000, "depth": 90, "cucb": 20.0, **TEXTBOOK}
# Millions of model steps a second of the authors' C++ programs (g++ 12, -O3), at each size, on a
# machine where the yardstick took this long.
CPP_YARDSTICK_MS = 67
CASES = {
    "POMCP, random legal rollouts": (Pomcp(**_SILVERS), (10.9, 10.6, 9.8)),
    "POMCP, preferred actions": (Pomcp(guide="preferred", **_SILVERS), (2.6, 1.8, 1.2)),
    "DESPOT, going east": (Despot(guide="east", seconds=0.1), (8.1, 8.3, 6.6)),
}
# Silver and Veness (2010), at 1 s a step.
PUBLISHED_RETURNS = 20.71, 20.01, 15.32


@cache
def _machine_factor() -> float:
    from benchmarks.sweeps import yardstick

    return CPP_YARDSTICK_MS / yardstick()


def _rate(problem: Any, planner: Any) -> float:
    """Millions of model steps for each CPU second of a whole episode, in the best of three."""
    world, rates = world_of(problem), []
    for _ in range(3):
        began = time.thread_time()
        work = run_trial(world, planner, seed=0).episodes["work"].sum()
        rates.append(work / (time.thread_time() - began) / 1e6)
    return max(rates)


def model_steps() -> None:
    rows = []
    for case, (planner, rates) in CASES.items():
        for size, rate in zip(SIZES, rates, strict=True):
            ours, theirs = _rate(rock_sample(*size), planner), rate * _machine_factor()
            rows.append([case, size, f"{ours:.0f}", f"{theirs:.1f}", f"{ours / theirs:.1f}x"])
            peer = f"C++, about {theirs:.1f} M"
            headline(
                "Online", f"{case}, {size}", f"{ours:.0f} M steps a second", peer, ours / theirs
            )
    table(["search", "RockSample", "M steps a second", "C++, scaled", "ratio"], rows)


def own_simulator() -> None:
    planner = Pomcp(**_SILVERS)
    built_in, own = _rate(rock_sample(), planner), _rate(rover(), planner)
    plain = _rate(rover(compiled=False), Pomcp(**_SILVERS | {"sims": 50}))
    rates = {"built in": built_in, "`examples/rover.py`": own, "the same, not compiled": plain}
    table(["RockSample(7,8)", "M steps a second"], ([k, f"{v:.3g}"] for k, v in rates.items()))


def _despot_megabytes(size: tuple[int, int]) -> float:
    run_trial(rock_sample(*size), Despot(guide="east", seconds=1.0), seed=0, max_steps=100)
    return peak_bytes(psutil.Process()) / 2**20


def memory() -> None:
    rows = ([size, f"{on_one_core(_despot_megabytes, size):.0f}"] for size in SIZES[:1])
    table(["RockSample", "DESPOT at 1 s a step: peak MB of the whole process"], rows)


def _expected_return(tours: Any, cells: Any, actions: Any, observations: Any) -> float:
    """An episode's return without the luck of its rocks and readings. Its mean is unchanged.

    Samples earn what the exact belief expects. Each reading's effect on the tour's value, whose
    mean is 0, is taken off.
    """
    rules, chances, total, weight = tours.rules, tours.memory, 0.0, 1.0
    states = np.zeros((1, 2), np.int64)
    for step in range(len(cells)):
        cell, action, state = cells[step], actions[step], (cells[step], 0)
        states[0, 0] = cell
        tours.prepare(states, chances)
        if action == SAMPLE:
            total += weight * PRIZE * (2 * chances[rules.rock_at[cell]] - 1)
        elif action >= CHECK:
            chance, right = chances[action - CHECK], rules.accuracy[cell, action - CHECK]
            good = chance * right + (1 - chance) * (1 - right)
            for reading, likely in (GOOD, good), (BAD, 1 - good):
                tours.remember(state, action, reading)
                surprise = (observations[step] == reading) - likely
                total -= weight * tours.gamma * surprise * tours.heuristic(state)
                chances[action - CHECK] = chance
        elif rules.ending[cell, action]:
            total += weight * PRIZE
        tours.remember(state, action, observations[step])
        weight *= tours.gamma
    return total


def _interval(values: Any, digits: int = 2) -> str:
    half = 2 * np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {half:.{digits}f}"


def rock_sample_return(size: tuple[int, int], planner: Any, episodes: int) -> tuple[Any, Any]:
    """Each episode's expected return, and its real one."""
    problem, expected = rock_sample(*size), []
    trial = run_trial(problem, planner, seed=0, episodes=episodes)
    for steps in np.split(trial.steps, trial.episodes["steps"].cumsum()[:-1]):
        cells = (steps["y"] * size[0] + steps["x"]).astype(np.int64)
        history = cells, steps["action"].copy(), steps["observation_text"].astype(np.int64)
        tours = pack(problem.guides["tours"]())
        expected.append(compiled(_expected_return, allocates=True)(tours, *history))
    return expected, trial.episodes["discounted_return"]


def returns() -> None:
    rows = []
    for size, published in zip(SIZES, PUBLISHED_RETURNS, strict=True):
        timed = _interval(rock_sample_return(size, Pomcp(seconds=0.02), 20)[0])
        expected, real = rock_sample_return(size, Pomcp(), 200)
        rows.append([size, timed, _interval(expected), _interval(real), published])
        headline(
            "Online", f"POMCP's return on RockSample{size}", f"{timed} at 0.02 s", str(published)
        )
    headings = "0.02 s a step", "1,000 simulations", "the same, with its luck", "published, 1 s"
    table(["RockSample", *headings], rows)


def shortest_paths() -> None:
    problems = {"warehouse": warehouse(), "hairpin": racetrack()}
    problems |= {path.stem: racetrack(path) for path in sorted(PUBLIC.glob("racetrack/*-*"))}
    planners = UctOnline(sims=100), UctOnline(), UctOnline(**TEXTBOOK)

    def row(name: str) -> list[str]:
        world = world_of(problems[name])
        best = -world.bounds(getattr(world.problem, "horizon", None) or 150)[0]
        trials = (
            run_trial(world, p, seed=0, episodes=10 if p.leaf == "rollout" else 200)
            for p in planners
        )
        return [
            name,
            f"{best:.2f}",
            *(_interval(100 * t.episodes["regret"] / best, 1) for t in trials),
        ]

    table(
        ["problem", "optimum", "% above it, 100 simulations", "default", "textbook"],
        map(row, problems),
    )


class StraightToZero:
    def act(self, belief: Any) -> int:
        mean = belief.states @ belief.weights
        return 1 if abs(mean) < 0.5 else 0 if mean > 0 else 2


def light() -> None:
    planners = {
        "`pomcp`": Pomcp(),
        "`guide=none`": Pomcp(guide="none"),
        "straight to 0": StraightToZero(),
    }
    rows = []
    for name, planner in planners.items():
        trial = run_trial(light_dark(), planner, seed=0, episodes=1000)
        returns, steps = trial.episodes["discounted_return"], trial.steps
        lit = len(set(steps["episode"][steps["x"] > 4])) / len(returns)
        rows.append([name, _interval(returns), f"{np.mean(returns > 0):.0%}", f"{lit:.0%}"])
    table(["planner", "return", "stops at the goal", "is ever past y = 4"], rows)


SECTIONS = model_steps, own_simulator, memory, returns, shortest_paths, light

if __name__ == "__main__":
    run_sections(*SECTIONS)
