"""An MDP of your own, in its own states and actions, through the deployment planner.

python examples/courier.py
plansweep run --config-dir examples/conf problem=courier solver=dora,sarsa
"""

from plansweep.problems.ssp import tabularise
from plansweep.solvers.ssp import DoraPlanner


def courier(stops: int = 8, fall: float = 0.1):
    """Walk one stop at a time, or cycle three at the risk of a fall that sends you back one."""

    def transition(stop, action):
        if action == "walk":
            return [(stop + 1, 1.0)]
        return [(min(stop + 3, stops), 1 - fall), (max(stop - 1, 0), fall)]

    return tabularise(
        0,
        ["walk", "cycle"],
        transition,
        classify=lambda stop: "goal" if stop == stops else "ordinary",
    )


if __name__ == "__main__":
    planner = DoraPlanner(courier())
    print("From the first stop:", planner.action(0))
    planner.observe(0, "cycle", cost=30.0)
    print("After a puncture there:", planner.action(0))
