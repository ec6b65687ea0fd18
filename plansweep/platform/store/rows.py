"""Turn rows, and the details that they carry, into Arrow tables."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from plansweep.platform.store.files import conformed
from plansweep.platform.store.tables import DETAILS, Row, Table

_RUN_BYTES = 2**22
_MISFITS = (pa.ArrowException, ValueError, TypeError, OverflowError, AttributeError)


class UnstorableError(ValueError):
    """A value does not fit its column."""


def rows_of(schema: pa.Schema, rows: Sequence[Row]) -> pa.Table:
    """`rows` in these columns. Raises `UnstorableError`, which names one that does not fit."""
    given = set().union(*rows)
    columns = []
    for field in schema:
        try:
            known = field.name in given
            columns.append(_values(field, rows) if known else pa.nulls(len(rows), field.type))
        except _MISFITS as error:
            message = f"Its {field.name} cannot be stored as {field.type}: {error}"
            raise UnstorableError(message) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _values(field: pa.Field, rows: Sequence[Row]) -> pa.Array:
    values = list(map(dict.get, rows, repeat(field.name)))
    column = pa.array(values, field.type)
    # Arrow drops a fraction without a word.
    suspect = pa.types.is_integer(field.type) and not set(map(type, values)) <= {int, NoneType}
    if suspect and column.to_pylist() != values:
        raise ValueError("it is not a whole number")
    return column


def encodable(text: str) -> str:
    """Escape lone surrogates, which stand for the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def details_of(details: Table, rows: Sequence[Row]) -> tuple[pa.Table, np.ndarray] | None:
    """What `rows` carry for this table, if anything, and how many each has."""
    try:
        parts = list(_parts(details, rows))
    except _MISFITS as error:
        raise UnstorableError(f"Its {details.name} cannot be stored: {error}") from None
    if not any(parts):
        return None
    carried = (row[DETAILS].get(details.name) if DETAILS in row else None for row in rows)
    return pa.concat_tables(parts), np.array([0 if own is None else len(own) for own in carried])


def _parts(details: Table, rows: Sequence[Row]) -> Iterator[pa.Table]:
    link = details.key[0]
    for owners in _runs(details.name, rows):
        given = [row[DETAILS][details.name] for row in owners]
        if isinstance(given[0], pa.Table):
            whole = pa.concat_tables(given).combine_chunks()
            columns = dict(zip(whole.column_names, whole.columns, strict=True))
        else:
            # As bytes, since NumPy would compare the arrays' fields one by one.
            raw = np.concatenate([np.ascontiguousarray(array).view(np.uint8) for array in given])
            joined = raw.view(given[0].dtype)
            columns = {name: _column(joined[name]) for name in joined.dtype.names}
        repeats = np.repeat(np.arange(len(owners)), [len(part) for part in given])
        links = pa.array([row[link] for row in owners], details.schema.field(link).type)
        yield conformed(pa.table(columns | {link: links.take(repeats)}), details.schema)


def _layout(details: np.ndarray | pa.Table) -> Any:
    return (True, details.schema) if isinstance(details, pa.Table) else (False, details.dtype)


def _runs(name: str, rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Neighbouring rows whose details have one type, and stay in the cache while they are split."""
    owning = (row for row in rows if DETAILS in row and row[DETAILS].get(name) is not None)
    for _, group in groupby(owning, lambda row: _layout(row[DETAILS][name])):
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
