"""What can be measured of a trial, and which measures suit each kind of job."""

from typing import NamedTuple


class Metric(NamedTuple):
    """One number for each trial.

    Attributes:
        sql: Its value, from a row of `trials`. Null means that it does not apply to the trial.
        rate: Whether it is a share of the trial's episodes.
    """

    key: str
    label: str
    sql: str
    lower_is_better: bool = True
    rate: bool = False


def _per_episode(column: str, label: str) -> Metric:
    return Metric(f"{column}_per_episode", f"{label} per episode", f"{column} / episodes")


REGRET = Metric("regret", "Cumulative regret", "regret")
COST = Metric("mean_cost", "Cost per episode", "mean_cost")
GAP = Metric("gap", "Last policy's excess cost", "gap")
RETURN = Metric("discounted_return", "Discounted return", "discounted_return", False)
REWARD = Metric("reward", "Undiscounted return", "reward", False)
EXCESS_STEPS = Metric("excess_steps", "Excess steps, on success", "excess_steps")
SUCCESS = Metric("success", "Success rate", "if(has_goal, goals / episodes, null)", False, True)
CRASH = Metric("crash", "Crash rate", "crashes / episodes", rate=True)
TIMEOUT = Metric("timeout", "Timeout rate", "timeouts / episodes", rate=True)
WORK = _per_episode("work", "Work")
STEPS = _per_episode("steps", "Steps")
EDGE_SCANS = _per_episode("edge_scans", "Edge scans")
MODEL_STEPS = _per_episode("model_steps", "Model steps")
ORACLE_CALLS = _per_episode("oracle_calls", "Oracle calls")
SWEEPS = _per_episode("sweeps", "Sweeps")
BACKUPS = Metric(
    "other_work_per_episode",
    "Other work per episode",
    "greatest(work - edge_scans - model_steps, 0) / episodes",
)
PLAN_SECONDS = Metric("plan_seconds", "Planning seconds per trial", "plan_seconds")

# Facts of a trial's problem, which differ between seeds where each seed has its own.
OPTIMAL_SUCCESS = Metric("optimal_success", "Optimal policy's success rate", "optimal_success")
UPPER_BOUND = Metric("upper_bound", "Informed upper bound", "upper_bound")
LOWER_BOUND = Metric("lower_bound", "Fixed-action lower bound", "lower_bound")

# Scores on a scale that problems share, for performance profiles.
OVER_OPTIMUM = Metric(
    "excess_over_optimum",
    "Expected cost above the optimum, as a share of it",
    "regret / episodes / nullif(optimal_cost, 0)",
)
SHORTFALL = Metric(
    "shortfall",
    "Return short of the upper bound, as a share of the gap between the bounds",
    "(upper_bound - discounted_return) / nullif(upper_bound - lower_bound, 0)",
)
OVER_BEST = Metric(
    "excess_over_best",
    "Cost above the lowest on the same seed, as a share of it",
    "mean_cost / nullif(min(mean_cost) over (partition by problem_number, seed), 0) - 1",
)


class Kind(NamedTuple):
    """A kind of job that runs seeded trials.

    Attributes:
        name: Its name in exported files.
        compared: What solvers are compared by. The first that was recorded ranks them.
        others: What else can be drawn against a parameter.
        profiled: What performance profiles are drawn of.
    """

    name: str
    title: str
    compared: tuple[Metric, ...]
    others: tuple[Metric, ...]
    profiled: Metric


LEARNER_WORK = (EDGE_SCANS, MODEL_STEPS, BACKUPS, ORACLE_CALLS, SWEEPS)
LEARNER, POMDP, AGENT, SEARCH, SOLVE = "episodes", "pomdp", "agent", "search", "solve"
KINDS = {
    LEARNER: Kind(
        "learners",
        "Learners",
        (REGRET, COST, GAP, SUCCESS),
        (CRASH, TIMEOUT, WORK, STEPS, PLAN_SECONDS, *LEARNER_WORK),
        OVER_OPTIMUM,
    ),
    POMDP: Kind(
        "pomdps",
        "POMDPs",
        (RETURN, REWARD, SUCCESS),
        (STEPS, EXCESS_STEPS, WORK, PLAN_SECONDS),
        SHORTFALL,
    ),
    AGENT: Kind("agents", "Agents", (COST, WORK), (PLAN_SECONDS,), OVER_BEST),
}
METRICS = {
    metric.key: metric
    for kind in KINDS.values()
    for metric in (*kind.compared, *kind.others, kind.profiled)
} | {metric.key: metric for metric in (OPTIMAL_SUCCESS, UPPER_BOUND, LOWER_BOUND)}
