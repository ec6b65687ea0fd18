"""The closing summary of agents in closed loop."""

from collections.abc import Sequence

from plansweep.platform.store import Row, Store
from plansweep.sweeps.trials_summary import Column, by_problem, mean_of, per, show_trials

_COLUMNS: list[Column] = [
    ("cost ± 95%", mean_of("mean_cost")),
    ("work/step", per("work", 0, "steps")),
]


def show_agents(store: Store, cells: Sequence[Row]) -> None:
    for title, solvers in by_problem(store, cells, ["mean_cost", "work", "steps"]).items():
        show_trials(title, solvers, _COLUMNS)
