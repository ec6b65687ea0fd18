"""Certified searches: ranges of plans as units, merged into a certificate."""

import pyarrow as pa

from plansweep.platform.store import UNIT_COLUMNS, Table
from plansweep.sweeps.declarations.kind import Kind
from plansweep.sweeps.declarations.tables import FLOAT, INT, TEXT, columns

SHARDS = Table(
    "shards",
    pa.schema(
        [
            ("search_id", TEXT),
            *columns(INT, "start stop visited best_index runner_up_index step_evals"),
            *columns(FLOAT, "best_g runner_up_g seconds"),
            ("fingerprint", TEXT),
            *UNIT_COLUMNS,
        ]
    ),
    key=("search_id", "start"),
)

SEARCHES = Table(
    "searches",
    pa.schema(
        [
            *columns(TEXT, "search_id problem_id problem solver"),
            *columns(INT, "horizon n_actions best_index runner_up_index"),
            *columns(FLOAT, "best_g runner_up_g margin"),
            ("best_policy", pa.list_(pa.list_(FLOAT))),
            *columns(pa.list_(FLOAT), "pragmatic epistemic"),
            *columns(TEXT, "warrant action_version fingerprint shards_digest"),
            *columns(INT, "expected visited shards step_evals"),
            # A^H · H can pass 2^63.
            *columns(FLOAT, "nominal_step_evals seconds"),
            *columns(TEXT, "code_version run_id"),
        ]
    ),
    key=("search_id",),
)

KIND = Kind(
    __name__, name="search", title="Searches", tables=(SHARDS, SEARCHES), unit="shard", order=60
)
