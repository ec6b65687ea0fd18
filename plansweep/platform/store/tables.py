"""What the store knows of a table: its name, its one fixed schema and its key."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

Row: TypeAlias = dict[str, Any]

OK, ERROR, TIMEOUT = "ok", "error", "timeout"
# Where a unit's row carries its rows of the table's `details`, by their names,
# and its row of the `context`.
DETAILS, CONTEXT = "_details", "_context"

# Every table of units ends with these: how the unit went, and where and when it ran.
UNIT_COLUMNS = [
    ("status", pa.string()),
    ("error", pa.string()),
    ("run_id", pa.string()),
    ("host", pa.string()),
    ("worker", pa.int64()),
]


@dataclass(frozen=True, eq=False)
class Table:
    """A folder of Parquet files that holds each key at most once.

    Attributes:
        key: The columns that identify a row. For a table of units, the job's id and the unit.
        details: Tables with many rows for each of this one's, given as structured arrays. Their
            first key column is copied from here. They are stored with their row, or not at all.
            Every row has some of the first table, and may have none of the others.
        context: A table of rows that many of this one's share.
    """

    name: str
    schema: pa.Schema
    key: tuple[str, ...]
    details: tuple["Table", ...] = ()
    context: "Table | None" = None

    def key_of(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[column] for column in self.key)
