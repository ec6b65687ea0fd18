"""Seeded episodes of planners on POMDPs, scored against bounds on the best return."""

import pyarrow as pa

from plansweep.platform.store import Table
from plansweep.sweeps.declarations import metrics as m
from plansweep.sweeps.declarations.kind import Kind
from plansweep.sweeps.declarations.metrics import Metric, Metrics
from plansweep.sweeps.declarations.tables import FLOAT, INT, STEP_FIELDS, TEXT, Additions, columns

RETURN = Metric(
    "discounted_return", "Discounted return", "discounted_return", False, brief="discounted"
)
REWARD = Metric("reward", "Undiscounted return", "reward", False, brief="undiscounted")
STEPS = m.STEPS._replace(brief="steps")
EXCESS_STEPS = Metric("excess_steps", "Excess steps, on success", "excess_steps", brief="excess")
# For the episodes that were played. Older trials have only their problem's, for an endless one.
UPPER_BOUND = Metric("upper_bound", "Informed upper bound", "upper_bound")
LOWER_BOUND = Metric("lower_bound", "Fixed-action lower bound", "lower_bound")
SHORTFALL = Metric(
    "shortfall",
    "Return short of the upper bound, as a share of the gap between the bounds",
    "(upper_bound - discounted_return) / nullif(upper_bound - lower_bound, 0)",
)

# The state and the belief are those in which the action was chosen.
_STEPS = Table(
    "steps",
    pa.schema(
        [
            *STEP_FIELDS,
            *columns(INT, "state action observation support"),
            *columns(FLOAT, "reward entropy"),
            ("belief", pa.list_(FLOAT)),
        ]
    ),
    key=("trial_id", "episode", "step"),
)
_RETURNS = columns(FLOAT, "reward discounted_return excess_steps")
_BOUNDS = columns(FLOAT, "lower_bound upper_bound")
_PROBLEMS = [("observations", INT), ("gamma", FLOAT), ("observation_names", pa.list_(TEXT))]

KIND = Kind(
    __name__,
    name="pomdp",
    title="POMDPs",
    order=20,
    tables=(
        Additions("trials", [*_RETURNS, *_BOUNDS], details=(_STEPS,)),
        Additions("episodes", [*_RETURNS, ("first_observation", INT)]),
        Additions("problems", [*_PROBLEMS, *_BOUNDS]),
    ),
    settings={"episodes": 1, "max_steps": None, "keep_beliefs": False},
    metrics=Metrics(
        compared=(RETURN, REWARD, m.SUCCESS),
        listed=(RETURN, REWARD, m.SUCCESS, STEPS, EXCESS_STEPS, m.WORK),
        others=(STEPS, EXCESS_STEPS, m.WORK, m.PLAN_SECONDS),
        profiled=SHORTFALL,
        facts=(UPPER_BOUND, LOWER_BOUND),
    ),
)
