"""The arrays that rows carry become the table that plain Python would make of them."""

import math
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

from plansweep.platform.store import DETAILS, Table
from plansweep.platform.store import rows as details
from plansweep.platform.store.files import encoded

COLUMNS = {
    "name": pa.string(),
    "step": pa.int64(),
    "cost": pa.float64(),
    "outcome": pa.string(),
    "belief": pa.list_(pa.float64()),
}
STEPS = Table("steps", pa.schema(COLUMNS), ("name", "step"))
PLAIN = [("step", np.int64), ("cost", np.float64), ("outcome", "U4")]
steps = st.lists(st.tuples(st.integers(0, 2**62), st.floats(), st.sampled_from(["", "goal", "é"])))


@given(st.lists(st.tuples(steps, st.booleans(), st.sampled_from([1, 2]))), st.integers(0, 200))
def test_any_mix_of_types_lengths_and_strides(walks, run_bytes):
    rows, expected = [{"name": "none", DETAILS: {}}], []
    for number, (walk, believing, stride) in enumerate(walks):
        name, belief = f"walk {number}", [0.5, number] if believing else None
        dtype = PLAIN + [("belief", np.float64, 2)] * believing
        array = np.array([step + (belief,) * believing for step in walk], dtype)
        rows.append({"name": name, DETAILS: {"steps": array[::stride]}})
        for step, cost, outcome in walk[::stride]:
            values = name, step, None if math.isnan(cost) else cost, outcome, belief
            expected.append(dict(zip(COLUMNS, values, strict=True)))
    with patch.object(details, "_RUN_BYTES", run_bytes):
        found = details.details_of(STEPS, rows)
    content = encoded(found[0] if found else STEPS.schema.empty_table())
    assert not found or list(found[1]) == [0, *(len(row[DETAILS]["steps"]) for row in rows[1:])]
    assert pq.read_table(pa.BufferReader(content)).to_pylist() == expected
