"""The point-based solver beside SARSOP: python -m benchmarks.point_based [SECTION …]"""

import math
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import PUBLIC, headline, on_one_core, run_sections, table
from benchmarks.sweeps import yardstick
from plansweep.problems.pomdp import Pomdp, read_pomdp_file, tiger, write_pomdp_file
from plansweep.problems.simulators import rock_sample
from plansweep.solvers.online import run_trial, world_of
from plansweep.solvers.online.offline import AlphaPolicy
from plansweep.solvers.pomdp import PointBased

# SARSOP at -O3, with parsing, on a machine where `yardstick` took this long.
YARDSTICK_MS = 67
# Its lower and upper bounds after 30 s, and its megabytes.
AFTER_30_SECONDS = {
    "Hallway": (0.990, 1.210, 106),
    "Hallway2": (0.335, 0.909, 138),
    "TagAvoid": (-6.263, -1.672, 54),
    "RockSample(7,8)": (21.095, 24.718, 331),
}
# Its seconds to a gap of 0.001.
TO_CONVERGENCE = {"4x3": 0.67, "heavenhell_1": 1.56, "RockSample(4,4)": 0.31}
ROCKS = {"RockSample(4,4)": (4, 4), "RockSample(7,8)": (7, 8), "RockSample(11,11)": (11, 11)}


def _file(name: str) -> Path:
    return PUBLIC / "pomdp" / f"{name}.pomdp"


def _at_hand(names: dict) -> list[str]:
    return [name for name in names if name in ROCKS or _file(name).exists()]


def _model(name: str) -> Pomdp:
    return rock_sample(*ROCKS[name]).table() if name in ROCKS else read_pomdp_file(_file(name))


def _scale() -> float:
    """What SARSOP's times are multiplied by. A slow yardstick would flatter us."""
    return min(on_one_core(yardstick) for _ in range(3)) / YARDSTICK_MS


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _until(name: str, lower: float, upper: float) -> tuple[float, float]:
    """The CPU seconds to pass both bounds and give the policy, and the megabytes that it adds."""
    PointBased().solve(tiger())
    before, began = _peak_megabytes(), time.process_time()
    solve = PointBased().anytime(_model(name))
    while (solve.bounds.lower < lower or solve.bounds.upper > upper) and solve.seconds < 120:
        solve.run(backups=solve.backups + 100)
    solve.solution()
    return time.process_time() - began, _peak_megabytes() - before


def sarsops_bounds() -> None:
    rows, theirs = [], 30 * _scale()
    for name in _at_hand(AFTER_30_SECONDS):
        lower, upper, megabytes = AFTER_30_SECONDS[name]
        ours, added = on_one_core(_until, name, lower, upper)
        case = f"{name}, to SARSOP's 30 s bounds"
        headline("POMDP solves", case, f"{ours:.2f} s", f"SARSOP, {theirs:.0f} s", theirs / ours)
        rows.append(
            [
                name,
                f"{lower} to {upper}",
                f"{ours:.2f}",
                f"{theirs / ours:.0f}x",
                f"{added:.0f}",
                megabytes,
            ]
        )
    table(["problem", "SARSOP after 30 s", "our seconds", "ratio", "our MB", "its MB"], rows)


def _to_convergence(name: str) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path, taken = _file(name), []
        if name in ROCKS:
            write_pomdp_file(_model(name), path := Path(folder, "rocks.pomdp"))
        for _ in range(6):
            began = time.process_time()
            solution = PointBased(epsilon=0.001).solve(read_pomdp_file(path))
            taken.append(time.process_time() - began)
    return min(taken), solution.lower_bound, solution.upper_bound


def convergence() -> None:
    rows, scale = [], _scale()
    for name in _at_hand(TO_CONVERGENCE):
        (ours, lower, upper), theirs = (
            on_one_core(_to_convergence, name),
            TO_CONVERGENCE[name] * scale,
        )
        case = f"{name}, to a gap of 0.001"
        headline("POMDP solves", case, f"{ours:.3f} s", f"SARSOP, {theirs:.2f} s", theirs / ours)
        rows.append(
            [
                name,
                f"{lower:.4f} to {upper:.4f}",
                f"{theirs:.2f}",
                f"{ours:.3f}",
                f"{theirs / ours:.0f}x",
            ]
        )
    table(["problem", "our bounds", "SARSOP, s", "ours", "ratio"], rows)


def large() -> None:
    seconds, added = on_one_core(_until, "RockSample(11,11)", 21.0, math.inf)
    headline("POMDP solves", "RockSample(11,11), to a lower bound of 21", f"{seconds:.1f} s")
    table(
        ["problem", "seconds to a lower bound of 21", "MB"],
        [["RockSample(11,11)", f"{seconds:.1f}", f"{added:.0f}"]],
    )


def _played(name: str) -> list[str]:
    model, episodes = _model(name), 200 if name == "RockSample(11,11)" else 1000
    solution = PointBased().solve(model)
    trial = run_trial(world_of(model), AlphaPolicy(solution.policy), seed=0, episodes=episodes)
    returns = trial.episodes["discounted_return"]
    earned = f"{returns.mean():.3f} ± {1.96 * returns.std(ddof=1) / np.sqrt(episodes):.3f}"
    return [name, f"{solution.lower_bound:.3f}", f"{solution.upper_bound:.3f}", earned]


def policies() -> None:
    names = _at_hand(AFTER_30_SECONDS | {"RockSample(11,11)": ()})
    table(
        ["problem", "lower", "upper", "its policy earns"], (on_one_core(_played, n) for n in names)
    )


SECTIONS = sarsops_bounds, convergence, large, policies

if __name__ == "__main__":
    run_sections(*SECTIONS)
