"""The closing summary of learners: one table for each problem."""

from collections.abc import Sequence

import numpy as np

from plansweep.platform.store import Row, Store
from plansweep.sweeps.schemas import PROBLEMS
from plansweep.sweeps.terminal import say
from plansweep.sweeps.trials_summary import by_problem, mean_of, per, show_trials, success

_COLUMNS = [("regret ± 95%", mean_of("regret")), ("success", success), ("work/ep.", per("work", 0))]
# A problem is flagged when its optimal policy reaches the goal less often than this.
SELDOM = 0.5


def show_learners(store: Store, cells: Sequence[Row]) -> None:
    facts = store.read(PROBLEMS, ["success_rate"]).to_pydict()
    optimal_success = dict(zip(facts["problem_id"], facts["success_rate"], strict=True))
    for title, solvers in by_problem(store, cells, ["regret", "goals", "work"]).items():
        show_trials(title, solvers, _COLUMNS)
        ids = {problem_id for _, own in solvers for problem_id in own["problem_id"]}
        rates = [optimal_success[problem_id] for problem_id in ids & optimal_success.keys()]
        if rates and np.mean(rates) < SELDOM:
            say(seldom_warning(float(np.mean(rates))) + "\n")


def seldom_warning(rate: float) -> str:
    return (
        f"Even the optimal policy reaches the goal in only {rate:.0%} of episodes here. "
        "Larger penalties or a longer horizon may be what you want."
    )
