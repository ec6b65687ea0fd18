"""POMDP planners on one problem: return and success against simulations, and their beliefs."""

import math
from functools import partial

import pyarrow.compute as pc

from plansweep.dashboards import charts
from plansweep.dashboards import metrics as m
from plansweep.dashboards.blocks import Blocks, Figure, Note, choose, sentences
from plansweep.dashboards.examples import Examples
from plansweep.dashboards.maps import Grid, has_map
from plansweep.dashboards.scores import Problem, Scores
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.sections.parameters import against_or_by_solver
from plansweep.dashboards.theme import Style
from plansweep.errors import InputError
from plansweep.platform.store import Row
from plansweep.sweeps.schemas import STEPS

_SIMULATIONS = "solver.sims"
_ENTROPY = "Entropy of the belief, nats"


def blocks(scores: Scores) -> Blocks:
    return boards.each_problem(scores.problems_of(m.POMDP), partial(_problem, scores))


def _problem(scores: Scores, problem: Problem) -> Blocks:
    yield boards.leaderboard(scores, [problem])
    if not (finished := [entry for entry in problem.entries if entry.done]):
        return
    bounds = [(b.label, scores.mean(finished[0], b)) for b in (m.UPPER_BOUND, m.LOWER_BOUND)]
    bounds = [(name, value) for name, value in bounds if math.isfinite(value)]
    for metric in scores.recorded(finished, [m.RETURN, m.SUCCESS]):
        name, levels = ("return", bounds) if metric == m.RETURN else ("success", [])
        yield against_or_by_solver(scores, problem, _SIMULATIONS, metric, name, levels)
    budgets = boards.by_parameter(problem, _SIMULATIONS)
    yield from choose("simulations", budgets, partial(_entropy, scores))
    yield from boards.each_example(scores, problem, partial(beliefs, episode=0), slow=True)


def _entropy(scores: Scores, problem: Problem) -> Blocks:
    drawn, left_out = boards.best_of(scores, problem, boards.MOST_LINES)
    curves = scores.curves(list(drawn), STEPS, "entropy")
    top = max((curve.value.estimate.max() for curve in curves.values()), default=0) or 1
    # The last few episodes to end can have a band that dwarfs all else.
    y = charts.axis(_ENTROPY, range=[-0.03 * top, 1.1 * top])
    spec = charts.figure(boards.bands(curves, drawn), boards.time_axis("Step", curves), y)
    caption = "Means over the seeds with an episode still running, within Student's 95% interval."
    caption = sentences(caption, boards.one_seed(scores, drawn), left_out)
    yield Figure("entropy", "Entropy over time", spec, caption)


def beliefs(examples: Examples, trial: Row, style: Style, episode: int) -> Blocks:
    """One episode's beliefs: on the map, if the problem has one, and their entropy."""
    problem = examples.problem(trial["problem_id"])
    steps = examples.details(STEPS, trial["trial_id"]).filter(pc.field("episode") == episode)
    if not len(steps):
        return
    which = f"Seed {trial['seed']}, episode {episode}, of {style.name}."
    height = charts.HEIGHT
    if has_map(problem):
        try:
            recovered = examples.beliefs(trial["trial_id"], episode)
        except InputError as error:
            yield Note(f"The belief cannot be drawn. {error}", "warning")
        else:
            spec, caveats = Grid(problem).beliefs(recovered, steps["state"].to_pylist())
            height = spec["layout"]["height"]
            yield Figure("belief", "The belief before each action", spec, sentences(which, caveats))
    kept, thinning = charts.thinned(len(steps), "step")
    time, entropy = steps["step"].to_numpy()[kept], charts.exact(steps["entropy"].to_numpy()[kept])
    x, y = charts.whole_axis("Step", time), charts.axis(_ENTROPY, rangemode="tozero")
    spec = charts.figure([charts.points(style, time, entropy, showlegend=False)], x, y, height)
    yield Figure("episode_entropy", "Entropy in one episode", spec, sentences(which, thinning))
