"""Alpha vectors as rows of the `alpha_vectors` table, and back."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plansweep.errors import InputError
from plansweep.platform.store import OK, Row, Store
from plansweep.problems.pomdp.alpha_vectors import AlphaVectors, VectorGroup
from plansweep.sweeps.declarations.kind import declared


def vector_rows(policy: AlphaVectors) -> pa.Table:
    """One row for each vector. Its `states` are null if it covers them all."""
    groups = policy.groups
    counts = [len(group.actions) for group in groups]
    lengths = np.repeat([len(group.states) for group in groups], counts)
    partial = lengths < policy.n_states
    states = [np.tile(g.states, len(g.actions)) for g in groups if len(g.states) < policy.n_states]
    cores = [np.ones(len(g.actions), bool) if g.core is None else g.core for g in groups]
    return pa.table(
        {
            "vector": np.arange(len(policy)),
            "group": np.arange(len(groups)).repeat(counts),
            "action": np.concatenate([group.actions for group in groups]).astype(np.int64),
            "steps_left": np.repeat([group.steps_left for group in groups], counts),
            "core": np.concatenate(cores),
            "states": pa.ListArray.from_arrays(
                np.cumsum([0, *lengths * partial]).astype(np.int32),
                np.concatenate([np.empty(0, np.int32), *states], dtype=np.int32, casting="unsafe"),
                mask=pa.array(~partial),
            ),
            "values": pa.ListArray.from_arrays(
                np.cumsum([0, *lengths]).astype(np.int32),
                np.concatenate([group.values.ravel() for group in groups]),
            ),
        }
    )


def latest_rows(store: Store, where: pc.Expression, columns: list[str]) -> dict[str, Row]:
    """Each solve's finished row, or else its latest unfinished one, by `solution_id`."""
    wanted = where & (pc.field("status") == OK) & pc.field("policy_id").is_valid()
    rows = store.read(declared("solutions"), columns, wanted).to_pylist()
    return {
        row["solution_id"]: row for row in sorted(rows, key=lambda r: (not r["unit"], r["unit"]))
    }


def stored_policy(store: Store, solution_id: str) -> AlphaVectors:
    """The alpha vectors of a stored solve, even of one that was interrupted."""
    found = latest_rows(store, pc.field("solution_id") == solution_id, ["policy_id", "states"])
    if not found:
        raise InputError(f"{store.path} holds no point-based solution with the id {solution_id}.")
    n_states, own = found[solution_id]["states"], found[solution_id]["policy_id"]
    rows = store.read_details(
        declared("solutions"), declared("alpha_vectors"), pc.field("policy_id") == own
    )
    groups = []
    firsts = np.flatnonzero(np.diff(rows["group"].to_numpy(), prepend=-1))
    for first, stop in pairwise([*firsts, len(rows)]):
        part = rows[first:stop]
        states = part["states"][0].values
        groups.append(
            VectorGroup(
                np.arange(n_states) if states is None else states.to_numpy(),
                part["action"].to_numpy(),
                pc.list_flatten(part["values"]).to_numpy().reshape(len(part), -1),
                part["steps_left"][0].as_py(),
                part["core"].to_numpy(),
            )
        )
    return AlphaVectors(n_states, groups)
