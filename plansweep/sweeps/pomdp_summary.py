"""The closing summary of POMDP planners: one table for each problem, with its bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plansweep.platform.store import Row, Store
from plansweep.sweeps.schemas import PROBLEMS
from plansweep.sweeps.terminal import say
from plansweep.sweeps.trials_summary import (
    Column,
    by_problem,
    mean_of,
    per,
    show_trials,
    success,
)

_NEEDED = ["discounted_return", "reward", "goals", "steps", "excess_steps", "work"]


def _excess(trials: dict[str, Any]) -> str:
    goals = trials["goals"]
    return f"{np.nansum(trials['excess_steps'] * goals) / goals.sum():,.2f}" if goals.any() else ""


_RETURNS: list[Column] = [
    ("discounted ± 95%", mean_of("discounted_return")),
    ("undiscounted", mean_of("reward")),
]
_GOALS: list[Column] = [("success", success), ("steps", per("steps", 1)), ("excess", _excess)]
_WORK: Column = ("work/step", per("work", 0, "steps"))


def show_planners(store: Store, cells: Sequence[Row]) -> None:
    rows = store.read(PROBLEMS, ["success_rate"]).to_pylist()
    problems = {row["problem_id"]: row for row in rows}
    for title, solvers in by_problem(
        store, cells, [*_NEEDED, "lower_bound", "upper_bound"]
    ).items():
        ids = (problem_id for _, own in solvers for problem_id in own["problem_id"][:1])
        facts: Row = next(
            (problems[problem_id] for problem_id in ids if problem_id in problems), {}
        )
        goals = _GOALS if facts.get("success_rate") is not None else []
        show_trials(title, solvers, [*_RETURNS, *goals, _WORK])
        lower, upper = (
            np.concatenate([own[f"{side}_bound"] for _, own in solvers])
            for side in ("lower", "upper")
        )
        if (known := ~np.isnan(upper)).any():
            say(
                f"The best discounted return lies between {lower[known].min():,.4g} (the best "
                f"fixed action) and {upper[known].max():,.4g} (the fast informed bound).\n"
            )
