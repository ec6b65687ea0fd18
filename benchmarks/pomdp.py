"""POMCP beside pomdp-py, and how it plays: python -m benchmarks.pomdp [SECTION …]"""

from typing import Any

import numpy as np
from scipy import stats

from benchmarks.harness import PUBLIC, best_seconds, headline, on_one_core, run_sections, table
from plansweep.problems.pomdp import Pomdp, maze, read_pomdp_file, tiger
from plansweep.solvers.online import world_of
from plansweep.solvers.online.lengths import checked_lengths
from plansweep.solvers.pomdp import Evaluator, PointBased, Pomcp, Qmdp, run_trial
from plansweep.solvers.pomdp.intervals import Bounds, over_fewer_steps

TEXTBOOK = {"leaf": "rollout", "backup": "mean", "choice": "value"}
SETTINGS = {
    "default": Pomcp(),
    "`leaf=mdp`": Pomcp(leaf="mdp"),
    "textbook": Pomcp(**TEXTBOOK),
    "`qmdp`": Qmdp(),
}


def _their_rate(sims: int, depth: int) -> float:
    import pomdp_py
    from pomdp_py.problems.tiger.tiger_problem import make_tiger

    agent = make_tiger().agent
    agent.set_belief(pomdp_py.Particles.from_histogram(agent.belief, 100), prior=True)
    planner = pomdp_py.POMCP(
        max_depth=depth,
        discount_factor=0.95,
        num_sims=sims,
        planning_time=-1,
        exploration_const=110,
        rollout_policy=agent.policy_model,
        show_progress=False,
    )

    def plan() -> None:
        agent.tree = None
        planner.plan(agent)

    return sims / best_seconds(plan)


def _our_rate(sims: int, depth: int) -> float:
    """A whole trial: the filter, the environment and the rows are in the time."""
    evaluator, planner = Evaluator(tiger()), Pomcp(sims=sims, depth=depth, **TEXTBOOK)
    return 100 * sims / best_seconds(lambda: run_trial(evaluator, planner, seed=0, max_steps=100))


def peer() -> None:
    rows = []
    for size in (1000, 20), (100, 20), (20_000, 20), (1000, 5), (1000, 90):
        theirs, ours = on_one_core(_their_rate, *size), on_one_core(_our_rate, *size)
        case = f"tiger, {size[0]:,} simulations of depth {size[1]}"
        headline("POMCP", case, f"{ours:,.0f} a second", f"pomdp-py, {theirs:,.0f}", ours / theirs)
        rows.append([*size, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:,.0f}x"])
    table(["simulations", "depth", "pomdp-py, a second", "ours", "ratio"], rows)


def _step_nanoseconds(model: Pomdp, planner: Pomcp) -> float:
    evaluator = Evaluator(model)
    trials = [run_trial(evaluator, planner, seed=0, episodes=40, max_steps=10) for _ in range(4)]
    return min(trial.plan_seconds / trial.episodes["work"].sum() for trial in trials) * 1e9


def model_steps() -> None:
    models = {"tiger": tiger(), "maze of size 101, noisy": maze(size=101, noise=0.1, slip=0.1)}
    models |= {path.stem: read_pomdp_file(path) for path in PUBLIC.glob("pomdp/TagAvoid.pomdp")}
    planners = SETTINGS["textbook"], Pomcp(leaf="mdp")
    table(
        ["problem", "states", "textbook, ns a model step", "`leaf=mdp`"],
        (
            [name, model.n_states, *(f"{_step_nanoseconds(model, p):.0f}" for p in planners)]
            for name, model in models.items()
        ),
    )


def _return(world: Any, planner: Pomcp | Qmdp, episodes: int = 60) -> str:
    """Each step counts the reward that its belief expects: the same mean, with less noise."""
    mdp = world.problem.mdp
    episodes = min(episodes, 8000 // _steps(world))
    steps = run_trial(world, planner, seed=0, episodes=episodes, keep_beliefs=True).steps
    expected = (steps["belief"] * mdp.rewards.T[steps["action"]]).sum(axis=1)
    returns = np.bincount(steps["episode"], expected * mdp.gamma ** steps["step"])
    half = stats.t.ppf(0.975, episodes - 1) * stats.sem(returns)
    return f"{returns.mean():.2f} ± {half:.2f}"


def _steps(world: Any) -> int:
    return checked_lengths(world.problem, 1, None, False)[1]


def _optimum(world: Any) -> str:
    """For episodes of the default length."""
    model, steps = world.problem, _steps(world)
    solution = PointBased(seconds=2).for_episodes(model, steps).solve(model)
    bounds = Bounds(solution.lower_bound, solution.upper_bound)
    if solution.tail is not None:
        bounds = over_fewer_steps(bounds, solution.tail, model.mdp.gamma**steps)
    return " to ".join(dict.fromkeys(f"{bound:.2f}" for bound in bounds))


def settings() -> None:
    def rows():
        for path in sorted(PUBLIC.glob("pomdp/*.[pP]*"), key=lambda path: path.name.lower()):
            world = world_of(read_pomdp_file(path))
            yield [path.stem, _optimum(world), *(_return(world, p) for p in SETTINGS.values())]

    table(["file", "optimum", *SETTINGS], rows())


SECTIONS = peer, model_steps, settings

if __name__ == "__main__":
    run_sections(*SECTIONS)
