"""Tables as the bytes of Parquet files, and the names of those files."""

import uuid
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

# Failed units are kept apart from the rest, so that a later try can take their place.
FAILURES = "failures.parquet"
# The last bytes of every whole Parquet file.
ENDING = b"PAR1"


class DamagedError(Exception):
    """Some bytes are not a whole, sound Parquet file."""


def new_name() -> str:
    return f"{uuid.uuid4().hex}.parquet"


def table_files(names: Iterable[str]) -> list[str]:
    """Those of a table's files that plain readers open, but for its failures."""
    visible = (name for name in names if name.endswith(".parquet") and name[0] not in "._")
    return sorted(name for name in visible if name != FAILURES)


def encoded(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    # Floats seldom repeat, and trying a dictionary on them is slow.
    coded = [path for path, kind in map(_leaf, rows.schema) if kind != pa.float64()]
    pq.write_table(rows, sink, compression="zstd", use_dictionary=coded, write_page_checksum=True)
    return sink.getvalue()


def _leaf(field: pa.Field) -> tuple[str, pa.DataType]:
    """Parquet's name for the values in a column, and their type."""
    path, kind = field.name, field.type
    while pa.types.is_list(kind):
        path, kind = f"{path}.list.element", kind.value_type
    return path, kind


def decoded(
    source: pa.NativeFile, schema: pa.Schema, columns: Sequence[str] | None = None
) -> pa.Table:
    """A file's rows, in the columns and types of `schema`. An earlier format's gaps are null."""
    names = list(columns or schema.names)
    try:
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            rows = file.read(names, use_threads=False)
        return conformed(rows, pa.schema(map(schema.field, names)))
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        # Arrow raises OSError for bad bytes too, but only the system's has a number.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedError(str(error).strip().rstrip(".")) from None


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """`rows` in exactly this schema, with nulls in the columns that they lack."""
    present = set(rows.column_names)
    columns = [rows[f.name] if f.name in present else pa.nulls(len(rows), f.type) for f in schema]
    return pa.table(columns, schema.names).cast(schema)
