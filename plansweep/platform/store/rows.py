"""Turn rows, and the details that they carry, into Arrow tables."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from plansweep.platform.store.files import conformed
from plansweep.platform.store.tables import CONTEXT, DETAILS, ERROR, Row, Table

_RUN_BYTES = 2**22
_MISFITS = (pa.ArrowException, ValueError, TypeError, OverflowError, AttributeError)


class UnstorableError(ValueError):
    """A value does not fit its column."""


def tables_of(table: Table, rows: Sequence[Row]) -> dict[str, pa.Table]:
    """`rows`, and whichever details they have, by the name of each table."""
    try:
        tables = {table.name: _converted(table.schema, rows)}
    except _MISFITS:
        # This finds the column.
        for field in table.schema:
            _column_of(field, rows)
        raise
    for details in table.details:
        try:
            if len(found := details_of(details, rows)):
                tables[details.name] = found
        except _MISFITS as error:
            raise UnstorableError(f"Its {details.name} cannot be stored: {error}") from None
    return tables


def _converted(schema: pa.Schema, rows: Sequence[Row]) -> pa.Table:
    converted = pa.Table.from_pylist(rows, schema)
    for name, column in zip(schema.names, converted.columns, strict=True):
        # Arrow drops a fraction without a word.
        if pa.types.is_integer(column.type) and column.null_count < len(column):
            values = list(map(dict.get, rows, repeat(name)))
            if not set(map(type, values)) <= {int, NoneType} and column.to_pylist() != values:
                raise ValueError("it is not a whole number")
    return converted


def _column_of(field: pa.Field, rows: Sequence[Row]) -> pa.ChunkedArray:
    try:
        return _converted(pa.schema([field]), rows)[0]
    except _MISFITS as error:
        message = f"Its {field.name} cannot be stored as {field.type}: {error}"
        raise UnstorableError(message) from None


def storable(table: Table, rows: Sequence[Row]) -> list[Row]:
    """The rows of some units, with a failure in place of each one that cannot be stored."""
    try:
        tables_of(table, rows)
        if table.context is not None:
            tables_of(table.context, [row[CONTEXT] for row in rows if CONTEXT in row])
    except UnstorableError as error:
        if (half := len(rows) // 2) > 0:
            return storable(table, rows[:half]) + storable(table, rows[half:])
        return [_identity(table, rows[0]) | {"status": ERROR, "error": encodable(str(error))}]
    return list(rows)


def _identity(table: Table, row: Row) -> Row:
    """The sound names and whole numbers of a row, among which are those that say what ran."""
    kept = {}
    for field in table.schema:
        if field.name in table.key or field.type in (pa.string(), pa.int64()):
            with suppress(UnstorableError):
                kept[field.name] = _column_of(field, [row])[0].as_py()
    return kept


def encodable(text: str) -> str:
    """Escape lone surrogates, which stand for the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def details_of(details: Table, rows: Sequence[Row]) -> pa.Table:
    link, parts = details.key[0], []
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
        parts.append(conformed(pa.table(columns | {link: links.take(repeats)}), details.schema))
    return pa.concat_tables(parts) if parts else details.schema.empty_table()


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
