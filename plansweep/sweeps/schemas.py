"""The tables of a result folder. A change here is a change of its format."""

import pyarrow as pa

from plansweep.platform.store import UNIT_COLUMNS, Table

_TEXT, _INT, _FLOAT = pa.string(), pa.int64(), pa.float64()


def _columns(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


# A cell has one row for each set of units that a run has asked of it.
CELLS = Table(
    "cells",
    pa.schema(_columns(_TEXT, "cell_id kind problem solver config input_files code_version units")),
    key=("cell_id", "units"),
)

SHARDS = Table(
    "shards",
    pa.schema(
        [
            ("search_id", _TEXT),
            *_columns(_INT, "start stop visited best_index runner_up_index step_evals"),
            *_columns(_FLOAT, "best_g runner_up_g seconds"),
            ("fingerprint", _TEXT),
            *UNIT_COLUMNS,
        ]
    ),
    key=("search_id", "start"),
)

SEARCHES = Table(
    "searches",
    pa.schema(
        [
            *_columns(_TEXT, "search_id problem solver"),
            *_columns(_INT, "horizon n_actions best_index runner_up_index"),
            *_columns(_FLOAT, "best_g runner_up_g margin"),
            ("best_policy", pa.list_(pa.list_(_FLOAT))),
            *_columns(pa.list_(_FLOAT), "pragmatic epistemic"),
            *_columns(_TEXT, "warrant action_version fingerprint shards_digest"),
            *_columns(_INT, "expected visited shards step_evals"),
            # A^H · H can pass 2^63.
            *_columns(_FLOAT, "nominal_step_evals seconds"),
            *_columns(_TEXT, "code_version run_id"),
        ]
    ),
    key=("search_id",),
)

_COUNTERS = _columns(_INT, "work edge_scans oracle_calls sweeps model_steps")
_POLICY = pa.list_(pa.int16())
_RETURNS = _columns(_FLOAT, "reward discounted_return excess_steps")
_MAP = [
    *_columns(pa.list_(pa.int32()), "map_x map_y map_state"),
    ("map_moves", pa.list_(pa.list_(pa.int8()))),
    ("map_y_up", pa.bool_()),
    *_columns(pa.list_(_FLOAT), "map_terrain map_hazard"),
]

PROBLEMS = Table(
    "problems",
    pa.schema(
        [
            *_columns(_TEXT, "problem_id problem"),
            *_columns(_INT, "states actions slots edges start goal crash"),
            *_columns(_FLOAT, "optimal_cost optimal_policy_cost"),
            *_columns(_FLOAT, "success_rate crash_rate timeout_rate min_reduced_cost"),
            ("dijkstra_exact", pa.bool_()),
            *_columns(_FLOAT, "causality_margin causal_share"),
            ("optimal_values", pa.list_(_FLOAT)),
            ("optimal_policy", _POLICY),
            ("observations", _INT),
            *_columns(_FLOAT, "gamma upper_bound lower_bound"),
            *_columns(pa.list_(_TEXT), "state_names action_names observation_names"),
            *_MAP,
        ]
    ),
    key=("problem_id",),
)

EPISODES = Table(
    "episodes",
    pa.schema(
        [
            ("trial_id", _TEXT),
            ("episode", _INT),
            ("outcome", _TEXT),
            *_columns(_FLOAT, "cost policy_cost regret"),
            ("steps", _INT),
            *_COUNTERS,
            *_columns(_INT, "step_evals first_observation"),
            *_RETURNS,
        ]
    ),
    key=("trial_id", "episode"),
)

_STEP = [("trial_id", _TEXT), *_columns(_INT, "episode step")]

# A POMDP's. The state and the belief are those in which the action was chosen.
STEPS = Table(
    "steps",
    pa.schema(
        [
            *_STEP,
            *_columns(_INT, "state action observation support"),
            *_columns(_FLOAT, "reward entropy"),
            ("belief", pa.list_(_FLOAT)),
        ]
    ),
    key=("trial_id", "episode", "step"),
)

# An agent's, on a Gaussian model. The state and the belief are those that the action led to.
PATHS = Table(
    "paths",
    pa.schema(
        [
            *_STEP,
            *_columns(pa.list_(_FLOAT), "action state reading mean cov"),
            ("cost", _FLOAT),
            ("step_evals", _INT),
        ]
    ),
    key=("trial_id", "episode", "step"),
)

TRIALS = Table(
    "trials",
    pa.schema(
        [
            *_columns(_TEXT, "trial_id cell_id problem_id problem solver told"),
            *_columns(_INT, "seed episodes"),
            *_columns(_FLOAT, "regret mean_cost optimal_cost"),
            *_COUNTERS,
            *_columns(_INT, "steps goals crashes timeouts"),
            ("final_policy", _POLICY),
            *_columns(_FLOAT, "final_cost gap success_rate crash_rate timeout_rate multiplier"),
            ("step_evals", _INT),
            *_RETURNS,
            *_columns(_FLOAT, "lower_bound upper_bound"),
            *_columns(_FLOAT, "plan_seconds simulate_seconds evaluate_seconds seconds"),
            ("code_version", _TEXT),
            *UNIT_COLUMNS,
        ]
    ),
    key=("cell_id", "seed"),
    details=(EPISODES, STEPS, PATHS),
    context=PROBLEMS,
)

SOLUTIONS = Table(
    "solutions",
    pa.schema(
        [
            *_columns(_TEXT, "solution_id problem solver"),
            *_columns(_INT, "unit states actions horizon iterations"),
            *_columns(_FLOAT, "gamma start_value error_bound seconds"),
            ("converged", pa.bool_()),
            ("values", pa.list_(_FLOAT)),
            ("policy", pa.list_(pa.int32())),
            *_columns(pa.list_(_TEXT), "state_names action_names"),
            *_MAP,
            ("code_version", _TEXT),
            *UNIT_COLUMNS,
        ]
    ),
    key=("solution_id", "unit"),
)

TABLES = (CELLS, SHARDS, SEARCHES, PROBLEMS, TRIALS, EPISODES, STEPS, PATHS, SOLUTIONS)
