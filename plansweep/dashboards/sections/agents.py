"""Closed-loop agents on one problem: cost and work against horizon, and paths over time."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plansweep.dashboards import charts
from plansweep.dashboards import metrics as m
from plansweep.dashboards.blocks import Blocks, Figure, choose, sentences
from plansweep.dashboards.scores import Problem, Scores
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.sections.parameters import against_or_by_solver
from plansweep.dashboards.stats import Interval
from plansweep.dashboards.theme import Style
from plansweep.sweeps.schemas import PATHS

_HORIZON = "solver.horizon"
_MOST_AGENTS, _MOST_COORDINATES = 4, 6


def blocks(scores: Scores) -> Blocks:
    return boards.each_problem(scores.problems_of(m.AGENT), partial(_problem, scores))


def _problem(scores: Scores, problem: Problem) -> Blocks:
    yield boards.leaderboard(scores, [problem])
    finished = [entry for entry in problem.entries if entry.done]
    for metric in scores.recorded(finished, [m.COST, m.WORK]):
        name = "agent_cost" if metric == m.COST else "agent_work"
        figure = against_or_by_solver(scores, problem, _HORIZON, metric, name)
        yield figure.noting("Work is counted in step evaluations." if metric == m.WORK else "")
    if finished:
        yield from choose(
            "horizon", boards.by_parameter(problem, _HORIZON), partial(_over_time, scores)
        )


def _over_time(scores: Scores, problem: Problem) -> Blocks:
    drawn, left_out = boards.best_of(scores, problem, _MOST_AGENTS)
    curves = scores.curves(list(drawn), PATHS, "cost")
    x = boards.time_axis("Step", curves)
    spec = charts.figure(
        boards.bands(curves, drawn), x, charts.axis("Cost of the step", rangemode="tozero"), 340
    )
    yield Figure("step_cost", "Realised cost over time", spec, sentences(boards.STUDENT, left_out))
    trials = {style: scores.first_trial(entry) for entry, style in drawn.items()}
    examples = scores.folder.examples
    steps = {style: examples.details(PATHS, trial["trial_id"]) for style, trial in trials.items()}
    seeds = " and ".join(map(str, sorted({trial["seed"] for trial in trials.values()})))
    yield from paths(steps, f"seed {seeds}", 0)


def paths(steps: Mapping[Style, pa.Table], which: str, episode: int) -> Blocks:
    """Each coordinate of the true state, beside the belief about it, over one episode."""
    rows = {s: t.filter(pc.field("episode") == episode).sort_by("step") for s, t in steps.items()}
    size = len(next(iter(rows.values()))["state"][0])
    for index in range(min(size, _MOST_COORDINATES)):
        traces = [
            charts.guide(name, [None], [None], dash, legendrank=2000)
            for name, dash in [("True state", "solid"), ("Belief", "dash")]
        ]
        for style, own in rows.items():
            time = own["step"].to_numpy() + 1
            state, mean = (
                pc.list_element(own[name], index).to_numpy() for name in ("state", "mean")
            )
            spread = 2 * np.sqrt(pc.list_element(own["cov"], index * (size + 1)).to_numpy())
            belief = Interval(mean, mean - spread, mean + spread)
            traces += charts.band(style._replace(dash="dash"), time, belief, showlegend=False)
            traces.append(charts.points(style._replace(dash="solid"), time, charts.exact(state)))
        spec = charts.figure(
            traces, charts.whole_axis("Step", time), charts.axis(f"Coordinate {index}"), 340
        )
        caption = sentences(
            "After each step. The band is the belief's mean ± 2 standard deviations.",
            boards.left_out(_MOST_COORDINATES, size, "first")
            if index == _MOST_COORDINATES - 1
            else "",
        )
        yield Figure(
            f"path_{index}", f"Coordinate {index} and the belief about it, {which}", spec, caption
        )
