"""Turn the structured arrays that rows carry into tables."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from plansweep.platform.store.files import conformed
from plansweep.platform.store.tables import DETAILS, Row, Table

_RUN_BYTES = 2**22


def details_of(details: Table, rows: list[Row]) -> pa.Table:
    link, parts = details.key[0], [details.schema.empty_table()]
    for owners in _runs(details.name, rows):
        arrays = [row[DETAILS][details.name] for row in owners]
        # As bytes, since NumPy would compare the arrays' fields one by one.
        raw = np.concatenate([np.ascontiguousarray(array).view(np.uint8) for array in arrays])
        joined = raw.view(arrays[0].dtype)
        repeats = np.repeat(np.arange(len(owners)), [len(array) for array in arrays])
        columns = {name: _column(joined[name]) for name in joined.dtype.names}
        columns[link] = pa.array([row[link] for row in owners]).take(repeats)
        parts.append(conformed(pa.table(columns), details.schema))
    return pa.concat_tables(parts)


def _runs(name: str, rows: list[Row]) -> Iterator[list[Row]]:
    """Neighbouring rows whose details have one type, and stay in the cache while they are split."""
    owning = (row for row in rows if name in row[DETAILS])
    for _, group in groupby(owning, lambda row: row[DETAILS][name].dtype):
        run: list[Row] = []
        size = 0
        for row in group:
            if size > _RUN_BYTES:
                yield run
                run, size = [], 0
            run.append(row)
            size += row[DETAILS][name].nbytes
        yield run


def _column(values: np.ndarray) -> pa.Array:
    """A field with a shape becomes a flat list in each row. NaN becomes null."""
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), math.prod(values.shape[1:]))
    if values.dtype.kind == "U":
        return _labels(np.ascontiguousarray(values))
    return pa.array(values, from_pandas=True)


def _labels(values: np.ndarray) -> pa.Array:
    """Text that takes few values. Arrow's own conversion would decode each one from UTF-32."""
    raw = pa.Array.from_buffers(
        pa.binary(values.itemsize), len(values), [None, pa.py_buffer(values)]
    )
    coded = raw.dictionary_encode()
    labels = np.frombuffer(b"".join(coded.dictionary.to_pylist()), values.dtype)
    return pa.array(labels).take(coded.indices)
