"""Learners on one problem: their regret, their work, and the policies that they end with."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from plansweep.dashboards import charts, stats
from plansweep.dashboards import metrics as m
from plansweep.dashboards.blocks import Blocks, Figure, Note, Table, choose, sentences
from plansweep.dashboards.folder import Examples
from plansweep.dashboards.maps import Grid, has_map
from plansweep.dashboards.metrics import Metric
from plansweep.dashboards.scores import Problem, Scores
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.dashboards.selection import Entry
from plansweep.dashboards.theme import Style
from plansweep.platform.tables import Row
from plansweep.sweeps.episodes_summary import SELDOM, seldom_warning
from plansweep.sweeps.schemas import EPISODES


def blocks(scores: Scores) -> Blocks:
    return boards.each_problem(scores.problems_of(m.LEARNER), partial(_problem, scores))


def _problem(scores: Scores, problem: Problem) -> Blocks:
    rates = [scores.mean(entry, m.OPTIMAL_SUCCESS) for entry in problem.entries if entry.done]
    if rates and (rate := float(np.mean(rates))) < SELDOM:
        yield Note(seldom_warning(rate), "warning")
    yield boards.leaderboard(scores, [problem])
    if not rates:
        return
    metric = scores.headline(problem)
    if metric != m.REGRET:
        yield Note(
            "Regret was not recorded (exact_regret=false), so the cost paid stands in for it."
        )
    yield _learning(scores, problem, metric)
    yield from _pareto(scores, problem, metric)
    rows, left_out = boards.best_of(scores, problem, boards.MOST_ROWS)
    yield from _outcomes_and_work(scores, rows, left_out)
    examples = scores.folder.examples
    if has_map(examples.problem(scores.first_trial(next(iter(rows)))["problem_id"])):
        learners = {entry.name: entry for entry in boards.standings(scores, problem) if entry.done}
        yield from choose(
            "solver", learners, lambda e: policies(examples, scores.first_trial(e), e.name)
        )


def _learning(scores: Scores, problem: Problem, metric: Metric) -> Figure:
    drawn, left_out = boards.best_of(scores, problem, boards.MOST_LINES)
    name = "regret" if metric == m.REGRET else "cost"
    curves = scores.curves(list(drawn), EPISODES, f"sum({name}) over so_far")
    ends = [curve.value.estimate[-1] for curve in curves.values()]
    title = f"Cumulative {name}"
    y = charts.axis(title, rangemode="tozero")
    if charts.spans_decades(ends):
        means = np.concatenate([curve.value.estimate for curve in curves.values()])
        y = charts.log_axis(title, means)
    spec = charts.figure(boards.bands(curves, drawn), charts.axis("Episode"), y, 420)
    caption = "Means over seeds, within Student's 95% interval at each episode."
    return Figure(
        "regret", title, spec, sentences(caption, boards.one_seed(scores, drawn), left_out)
    )


def _pareto(scores: Scores, problem: Problem, metric: Metric) -> Blocks:
    ranked = scores.ranked(problem, metric)
    working = [entry for entry in ranked if scores.mean(entry, m.WORK) > 0]
    if not working:
        return
    work, score = ([scores.mean(entry, of) for entry in working] for of in (m.WORK, metric))
    front = stats.pareto_front(work, score)
    # The front comes first, so that a crowd of others cannot push it out of the figure.
    chosen = sorted(list(dict.fromkeys([*front, *range(len(working))]))[: boards.MOST_LINES])
    solvers = sorted({working[index].solver for index in front})
    line = charts.guide("Pareto front", np.take(work, front), np.take(score, front), meta=solvers)
    line["line"]["shape"] = "hv"
    traces = [line | {"legendrank": 2000}]
    for entry, style in boards.styled(scores, [working[index] for index in chosen]).items():
        x, y = (charts.stack([scores.estimate(entry, of)]) for of in (m.WORK, metric))
        traces.append(charts.points(style, x, y, joined=False))
    x_axis, y_axis = charts.log_axis(m.WORK.label, work), charts.value_axis(metric.label, score)
    idle = [entry.name for entry in ranked if not scores.mean(entry, m.WORK) > 0]
    caption = sentences(
        "The front joins the solvers that no other beats in both means.",
        f"{len(chosen)} of {len(working):,} are drawn, the front first."
        if len(chosen) < len(working)
        else "",
        f"A log scale cannot show those that report no work: {boards.listed(idle)}."
        if idle
        else "",
    )
    yield Figure(
        "pareto",
        f"{metric.label} against work",
        charts.figure(traces, x_axis, y_axis, 420),
        caption,
    )


def _outcomes_and_work(scores: Scores, rows: Mapping[Entry, Style], left_out: str) -> Blocks:
    rates, kinds = (m.SUCCESS, m.CRASH, m.TIMEOUT), (m.EDGE_SCANS, m.MODEL_STEPS, m.BACKUPS)
    ends = {style: [scores.mean(entry, rate) for rate in rates] for entry, style in rows.items()}
    spec = charts.shares(ends, ["Goal", "Crash", "Timeout"], "Share of episodes")
    yield Figure(
        "outcomes",
        "How episodes end",
        spec,
        sentences("Over all episodes, the first ones too.", left_out),
    )
    split = {}
    for entry, style in rows.items():
        parts = np.array([scores.mean(entry, kind) for kind in kinds])
        split[style] = (parts / (parts.sum() or 1)).tolist()
    spec = charts.shares(split, ["Edge scans", "Model steps", "Other"], "Share of work")
    caption = "Other work is the rest of what a learner reports: for ours, table entries updated."
    yield Figure("work", "Work by kind", spec, sentences(caption, left_out))
    for name, title, metrics, caption in [
        ("outcomes", "Outcome rates", rates, boards.WILSON),
        (
            "work",
            "Work per episode",
            m.LEARNER_WORK,
            "Means over seeds. Oracle calls and sweeps are counted apart from work.",
        ),
    ]:
        columns = [
            boards.column(metric)._replace(heading=metric.label.removesuffix(" per episode"))
            for metric in metrics
        ]
        if name == "work":
            columns = [column._replace(style="number") for column in columns]
        value = scores.mean if name == "work" else scores.estimate
        lines = [
            boards.names(e) | {metric.key: value(e, metric) for metric in metrics} for e in rows
        ]
        shown = f"Only the best {len(rows)} are listed." if left_out else ""
        yield Table(
            name,
            title,
            [*boards.name_columns(False), *columns],
            lines,
            sentences(caption, shown),
            folded=True,
        )


def policies(examples: Examples, trial: Row, solver: str) -> Blocks:
    """A trial's last policy beside the optimal one, if its problem has a map."""
    problem = examples.problem(trial["problem_id"])
    if not has_map(problem):
        return
    grid, learned = Grid(problem), examples.policy(trial["trial_id"])["final_policy"]
    blue = "Blue arrows differ from the optimal ones."
    for name, title, policy, cost, success in [
        (
            "policy",
            f"Learned by {solver}, seed {trial['seed']}",
            learned,
            trial["final_cost"],
            trial["success_rate"],
        ),
        (
            "optimal_policy",
            "Optimal policy",
            problem["optimal_policy"],
            problem["optimal_policy_cost"],
            problem["success_rate"],
        ),
    ]:
        caption = (
            f"It costs {cost:,.5g} on average, and reaches the goal in {success:.1%} of episodes."
        )
        yield Figure(
            name,
            title,
            grid.policy(policy, problem["optimal_policy"]),
            sentences(caption, blue if name == "policy" else "", grid.caveat),
        )
