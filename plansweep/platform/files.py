"""Files that are whole or absent, whenever the process dies."""

import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from plansweep.errors import StoreError


def draft_of(path: Path) -> Path:
    """Where `path` is written before it is published. pandas, Arrow and DuckDB skip this name."""
    return path.with_name(f".{path.name}.tmp")


def write_draft(path: Path, content: pa.Table | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(path).open("wb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            pq.write_table(content, file, compression="zstd", write_page_checksum=True)
        file.flush()
        os.fsync(file.fileno())


def publish(path: Path, content: pa.Table | bytes) -> None:
    """Create or replace `path` in one step."""
    write_draft(path, content)
    draft_of(path).replace(path)


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """`rows` in exactly this schema, with nulls in the columns that they lack."""
    present = set(rows.column_names)
    columns = [rows[f.name] if f.name in present else pa.nulls(len(rows), f.type) for f in schema]
    return pa.table(columns, schema.names).cast(schema)


def read_parquet(path: Path, schema: pa.Schema, columns: Sequence[str] | None = None) -> pa.Table:
    """The file's rows, in the columns and types of `schema`. An earlier format's gaps are null."""
    names = list(columns or schema.names)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            rows = file.read(names, use_threads=False)
        return conformed(rows, pa.schema(map(schema.field, names)))
    except (OSError, KeyError, pa.ArrowException) as error:
        raise StoreError(
            f"{path} is damaged ({error}). Move it away, and the next run recomputes its rows."
        ) from None
