"""A result folder: Parquet tables that hold each row once, under crashes and concurrent runs.

Writers take turns under a file lock, and first read the keys that others have added. Readers need
no lock, since every file appears or changes in one rename.
"""

import json
import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from plansweep.errors import InputError, StoreError
from plansweep.platform.files import conformed, draft_of, publish, read_parquet, write_draft
from plansweep.platform.tables import CONTEXT, DETAILS, OK, Row, Table

FORMAT_VERSION = 2

_MARKER = "plansweep.json"
# Failed units are kept apart from the rest, so that a later try can take their place.
_FAILURES = "failures.parquet"
# A writer rewrites its newest file until it holds this much, so that slow runs leave few files.
_SEGMENT_BYTES = 2 * 2**20


class Store:
    """The tables under `path`. Nothing is created there before the first write."""

    def __init__(self, path: str | PathLike[str]) -> None:
        if "://" in str(path):
            raise InputError(f"The result folder must be a path, not a URI such as {path}.")
        self.path = Path(path).expanduser().absolute()
        self._keys: dict[str, set[tuple[Any, ...]]] = {}
        self._indexed: dict[Path, tuple[int, int]] = {}
        self._segments: dict[str, tuple[Path, list[pa.Table]]] = {}
        if self.exists():
            self._format()

    @classmethod
    def existing(cls, path: str | PathLike[str]) -> "Store":
        store = cls(path)
        if not store.exists():
            raise InputError(f"{path} is not a result folder: it has no {_MARKER}.")
        return store

    def exists(self) -> bool:
        return (self.path / _MARKER).exists()

    def _format(self) -> int:
        marker = self.path / _MARKER
        try:
            version = json.loads(marker.read_bytes())["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise StoreError(f"{marker} does not state a format version.") from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{self.path} has format {version}, but this plansweep reads formats up to "
                f"{FORMAT_VERSION}. Upgrade plansweep."
            )
        return version

    def create(self, tables: Sequence[Table] = ()) -> None:
        """Make the folder, or bring the `tables` of one in an earlier format up to this one."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with self._writing():
                if not self.exists() or self._format() < FORMAT_VERSION:
                    for table in tables:
                        self._widen(table)
                    publish(self.path / _MARKER, json.dumps({"format": FORMAT_VERSION}).encode())
        except (OSError, StoreError) as error:
            raise InputError(f"out={self.path} cannot be a result folder: {error}") from None

    def _widen(self, table: Table) -> None:
        """Formats only add columns. Plain readers drop those that any one file lacks."""
        for path in (self.path / table.name).glob("[!._]*.parquet"):
            publish(path, read_parquet(path, table.schema))

    def read(
        self, table: Table, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        """Every row, failed ones too, in order of key. Key columns are always included."""
        # Failures are read last: a row leaves them before its replacement appears.
        paths = [*self._files(table), *(self.path / table.name).glob(_FAILURES)]
        names = list(dict.fromkeys([*(columns or table.schema.names), *table.key]))
        parts = (read_parquet(path, table.schema, names) for path in paths)
        chosen = (part if where is None else part.filter(where) for part in parts)
        rows = pa.concat_tables([table.schema.empty_table().select(names), *chosen])
        return rows.sort_by([(column, "ascending") for column in table.key])

    def read_details(
        self, table: Table, details: Table, where: pc.Expression | None = None
    ) -> pa.Table:
        """The details of the rows whose link column passes `where`, each row's kept together."""
        parts = (self._details_in(table, details, path, where) for path in self._files(table))
        return pa.concat_tables([details.schema.empty_table(), *parts])

    def scan_details(
        self, table: Table, details: Table, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """All details, a file at a time. Each row's stay in one part, and no part is empty."""
        names = list(columns or details.schema.names)
        for path in self._files(table):
            if len(part := self._details_in(table, details, path, columns=names)):
                yield part.select(names)

    def _details_in(
        self,
        table: Table,
        details: Table,
        path: Path,
        where: pc.Expression | None = None,
        columns: Sequence[str] = (),
    ) -> pa.Table:
        """Details are published first, in a file of the same name, so it may hold rows too many."""
        link, schema, own = details.key[0], details.schema, self.path / details.name / path.name
        if not path.exists() or not (details is table.details[0] or own.exists()):
            return schema.empty_table()
        owners = read_parquet(path, table.schema, [link])
        owners = owners if where is None else owners.filter(where)
        if not len(owners):
            return schema.empty_table()
        rows = read_parquet(own, schema, columns and list(dict.fromkeys([*columns, link])))
        return rows.filter(pc.is_in(rows[link], owners[link].combine_chunks()))

    def read_failures(self, table: Table) -> pa.Table:
        path = self.path / table.name / _FAILURES
        return read_parquet(path, table.schema) if path.exists() else table.schema.empty_table()

    def finished(self, table: Table) -> set[tuple[Any, ...]]:
        """The keys of the rows that did not fail, as of now. The set is the store's own."""
        keys = self._keys.setdefault(table.name, set())
        for path in self._files(table):
            if self._indexed.get(path) != (signature := _signature(path)):
                keys.update(_keys_of(table, read_parquet(path, table.schema, table.key)))
                self._indexed[path] = signature
        return keys

    def commit(self, table: Table, rows: Sequence[Row]) -> None:
        """Add the rows whose keys are new. Any row takes the place of an earlier failure."""
        if table.context is not None:
            self.commit(table.context, [row[CONTEXT] for row in rows if CONTEXT in row])
        with self._writing():
            self._clear_drafts(table)
            finished = self.finished(table)
            good: dict[tuple[Any, ...], Row] = {}
            failed: dict[tuple[Any, ...], Row] = {}
            for row in rows:
                if (key := table.key_of(row)) not in finished:
                    (good if row.get("status", OK) == OK else failed)[key] = row
            self._replace_failures(
                table, {*good, *failed}, [row for key, row in failed.items() if key not in good]
            )
            if good:
                self._append(table, list(good.values()))
                finished.update(good)

    def save_file(self, name: str, content: bytes) -> None:
        """Keep a file under the folder, by a relative name that its content determines."""
        if not (self.path / name).exists():
            self.write_file(name, content)

    def write_file(self, name: str, content: bytes) -> None:
        """Create or replace a file under the folder, by a relative name such as `report/a.svg`."""
        with self._writing():
            publish(self.path / name, content)

    def read_file(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except OSError as error:
            raise StoreError(f"Cannot read {name} in {self.path}: {error.strerror}.") from None

    def _files(self, table: Table) -> list[Path]:
        paths = (self.path / table.name).glob("[!._]*.parquet")
        return sorted(path for path in paths if path.name != _FAILURES)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with FileLock(self.path / ".lock"):
                yield
        except OSError as error:
            raise StoreError(f"Cannot write to {self.path}: {error.strerror or error}.") from error

    def _replace_failures(self, table: Table, keys: set[tuple[Any, ...]], rows: list[Row]) -> None:
        old = self.read_failures(table)
        kept = old.filter(pa.array([key not in keys for key in _keys_of(table, old)], pa.bool_()))
        if rows or len(kept) < len(old):
            content = pa.concat_tables([kept, pa.Table.from_pylist(rows, table.schema)])
            publish(self.path / table.name / _FAILURES, content)

    def _append(self, table: Table, rows: list[Row]) -> None:
        contents = [pa.Table.from_pylist(rows, table.schema)]
        contents += [_details_of(details, rows) for details in table.details]
        path = self.path / table.name / f"{uuid.uuid4().hex}.parquet"
        if table.name in self._segments and sum(c.nbytes for c in contents) < _SEGMENT_BYTES:
            path, earlier = self._segments.pop(table.name)
            pairs = zip(earlier, contents, strict=True)
            contents = [pa.concat_tables(pair).combine_chunks() for pair in pairs]
        write_draft(path, contents[0])
        for details, content in zip(table.details, contents[1:], strict=True):
            if len(content):
                publish(self.path / details.name / path.name, content)
        draft_of(path).replace(path)
        self._indexed[path] = _signature(path)
        if sum(content.nbytes for content in contents) < _SEGMENT_BYTES:
            self._segments[table.name] = path, contents

    def _clear_drafts(self, table: Table) -> None:
        """Undo the commit of a writer that died in it, which a draft left under the lock shows."""
        for draft in (self.path / table.name).glob(draft_of(Path("*.parquet")).name):
            name = draft.name.removeprefix(".").removesuffix(".tmp")
            for details in table.details:
                if (own := self.path / details.name / name).exists():
                    publish(own, self._details_in(table, details, draft.with_name(name)))
            draft.unlink()


def _details_of(details: Table, rows: list[Row]) -> pa.Table:
    link, parts = details.key[0], [details.schema.empty_table()]
    owning = (row for row in rows if details.name in row[DETAILS])
    for dtype, group in groupby(owning, lambda row: row[DETAILS][details.name].dtype):
        owners = list(group)
        arrays = [row[DETAILS][details.name] for row in owners]
        # As bytes, since NumPy would compare the arrays' fields one by one.
        joined = np.frombuffer(b"".join(array.tobytes() for array in arrays), dtype)
        repeats = np.repeat(np.arange(len(owners)), [len(array) for array in arrays])
        columns = {name: _column(joined[name]) for name in dtype.names}
        columns[link] = pa.array([row[link] for row in owners]).take(repeats)
        parts.append(conformed(pa.table(columns), details.schema))
    return pa.concat_tables(parts)


def _column(values: np.ndarray) -> pa.Array:
    """A field with a shape becomes a flat list in each row. NaN becomes null."""
    if values.ndim == 1:
        return pa.array(values, from_pandas=True)
    return pa.FixedSizeListArray.from_arrays(values.ravel(), math.prod(values.shape[1:]))


def _signature(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_mtime_ns, stat.st_size


def _keys_of(table: Table, rows: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(rows[column].to_pylist() for column in table.key), strict=True)
