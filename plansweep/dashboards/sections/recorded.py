"""The metrics that users' code records, over the course of a trial."""

from functools import partial

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import Blocks, Figure, choose, sentences
from plansweep.dashboards.sections import leaderboards as boards
from plansweep.sweeps.declarations.metrics import Metric
from plansweep.sweeps.results.scores import Problem, Scores
from plansweep.sweeps.results.snapshot import CURVE_POINTS, Reduction

# Long curves are averaged over stretches. Their widths are powers of two, so seeds share times.
_CURVES = Reduction(
    "records",
    ("name", "time", "value"),
    f"""select cell_id, seed, name, time // width * width as time, avg(value) as value from (
            select *, (2 ** ceil(log2(max(time) over (partition by trial_id, name)
                                      // {2 * CURVE_POINTS} + 1)))::bigint as width from details)
        join finished using (trial_id) group by all""",
)


def figures(scores: Scores, problem: Problem) -> Blocks:
    metrics = scores.recorded(problem)
    return choose("recorded", {m.label: m for m in metrics}, partial(_metric, scores, problem))


def _metric(scores: Scores, problem: Problem, metric: Metric) -> Blocks:
    ranked = scores.ranked(problem, metric)
    better = f"{'Lower' if metric.lower_is_better else 'Higher'} counts as better."
    drawn = boards.styled(scores, ranked[: boards.MOST_ROWS])
    left_out = boards.left_out(len(drawn), len(ranked))
    yield boards.by_solver(scores, drawn, metric, "recorded").noting(sentences(better, left_out))
    drawn = boards.styled(scores, ranked[: boards.MOST_LINES])
    curves = scores.curves(list(drawn), _CURVES, "if(name = $1, value, null)", metric.key)
    if any(len(curve.time) > 1 for curve in curves.values()):
        time = "Episode" if scores.first_trial(ranked[0])["episodes"] else "Step"
        x, y = boards.time_axis(time, curves), charts.axis(metric.label)
        caption = sentences(boards.STUDENT, boards.left_out(len(drawn), len(ranked)))
        spec = charts.figure(boards.bands(curves, drawn), x, y)
        yield Figure("recorded_curve", f"{metric.label} by {time.lower()}", spec, caption)
