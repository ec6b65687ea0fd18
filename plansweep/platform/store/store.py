"""A result folder: Parquet tables that hold each row once, under crashes and concurrent runs.

Writers take turns, and first read the keys that others have added. Readers need no turn, since
every file appears or changes in one step.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from plansweep.errors import InputError, StoreError
from plansweep.platform.store.files import FAILURES, table_files
from plansweep.platform.store.remote_storage import open_storage
from plansweep.platform.store.repair import SET_ASIDE, repair
from plansweep.platform.store.table_files import TableFiles
from plansweep.platform.store.tables import CONTEXT, OK, Row, Table

FORMAT_VERSION = 2

_MARKER = "plansweep.json"


class Store:
    """The tables under `path`. Nothing is created there before the first write.

    Attributes:
        path: A `Path` for a folder on a disk, and otherwise the URI.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.storage = open_storage(path)
        self.path = self.storage.path
        self._tables: dict[str, TableFiles] = {}
        if self.exists():
            self._format()

    @classmethod
    def existing(cls, path: str | PathLike[str]) -> "Store":
        store = cls(path)
        if not store.exists():
            raise InputError(f"{path} is not a result folder: it has no {_MARKER}.")
        return store

    def exists(self) -> bool:
        with self._explained("read"):
            return self.storage.size(_MARKER) is not None

    def _format(self) -> int:
        try:
            version = json.loads(self.read_file(_MARKER))["format"]
        except (ValueError, KeyError, TypeError):
            marker = self.storage.locate(_MARKER)
            raise StoreError(f"{marker} does not state a format version.") from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{self.path} has format {version}, but this plansweep reads formats up to "
                f"{FORMAT_VERSION}. Upgrade plansweep."
            )
        return version

    def create(self, tables: Sequence[Table] = ()) -> list[str]:
        """Make the folder, or make its `tables` sound and of this format. Names damaged files."""
        if not self.exists():
            try:
                with self._writing():
                    self._mark()
            except StoreError as error:
                raise InputError(f"out={self.path} cannot be a result folder: {error}") from None
            return []
        details = {part for table in tables for part in table.details}
        owners = [self._files(table) for table in tables if table not in details]
        with self._explained("repair"):
            damaged = [file for files in owners for file in repair(files)]
        with self._writing():
            for files in owners:
                files.undo_unfinished(files.entries())
            if self._format() < FORMAT_VERSION:
                for table in tables:
                    self._widen(self._files(table))
                self._mark()
        return damaged

    def _mark(self) -> None:
        self.storage.write(_MARKER, json.dumps({"format": FORMAT_VERSION}).encode())

    def _widen(self, files: TableFiles) -> None:
        """Formats only add columns. Plain readers drop those that any one file lacks."""
        for name in files.names():
            files.write(files.table, name, files.read(name))

    def read(
        self, table: Table, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> pa.Table:
        """Every row, failed ones too, in order of key. Key columns are always included."""
        files = self._files(table)
        names = list(dict.fromkeys([*(columns or table.schema.names), *table.key]))

        def chosen(name: str) -> pa.Table:
            part = files.read(name, names)
            return part if where is None else part.filter(where)

        with self._explained("read"):
            entries = files.entries()
            parts = list(self.storage.each(chosen, table_files(entries)))
            # Failures are read last: a row leaves them before its replacement appears.
            parts += [chosen(FAILURES)] if FAILURES in entries else []
        rows = pa.concat_tables([table.schema.empty_table().select(names), *parts])
        return rows.sort_by([(column, "ascending") for column in table.key])

    def read_details(
        self, table: Table, details: Table, where: pc.Expression | None = None
    ) -> pa.Table:
        """The details of the rows whose link column passes `where`, each row's kept together."""
        files = self._files(table)
        with self._explained("read"):
            names = table_files(files.entries())
            parts = self.storage.each(lambda name: files.read_details(details, name, where), names)
            return pa.concat_tables([details.schema.empty_table(), *parts])

    def scan_details(
        self, table: Table, details: Table, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """All details, a file at a time. Each row's stay in one part, and no part is empty."""
        files = self._files(table)
        with self._explained("read"):
            for name in table_files(files.entries()):
                if len(part := files.read_details(details, name, columns=columns)):
                    yield part

    def read_failures(self, table: Table) -> pa.Table:
        with self._explained("read"):
            try:
                return self._files(table).read(FAILURES)
            except FileNotFoundError:
                return table.schema.empty_table()

    def finished(self, table: Table) -> set[tuple[Any, ...]]:
        """The keys of the rows that did not fail, as of now. The set is the store's own."""
        files = self._files(table)
        with self._explained("read"):
            files.index(files.entries())
        return files.keys

    def lacking_context(self, table: Table) -> list[tuple[Any, ...]]:
        """Keys of finished units, of which one for each job would restore damaged context."""
        context = table.context
        with self._explained("read"):
            if context is None or not self.storage.entries(f"{SET_ASIDE}/{context.name}"):
                return []
        rows = self.read(table, [*context.key, "status"], pc.field("status") == OK).to_pylist()
        present = self.finished(context)
        lacking = [row for row in reversed(rows) if context.key_of(row) not in present]
        first = {(context.key_of(row), row[table.key[0]]): table.key_of(row) for row in lacking}
        return list(first.values())

    def commit(self, table: Table, rows: Sequence[Row]) -> None:
        """Add the rows whose keys are new. Any row takes the place of an earlier failure."""
        if table.context is not None:
            self.commit(table.context, [row[CONTEXT] for row in rows if CONTEXT in row])
        files = self._files(table)
        if any(table.key_of(row) not in files.keys for row in rows):
            with self._writing():
                files.commit(rows)

    def save_file(self, name: str, content: bytes) -> None:
        """Keep a file under the folder, by a relative name that its content determines."""
        with self._explained("read"):
            size = self.storage.size(name)
        if size != len(content):
            self.write_file(name, content)

    def write_file(self, name: str, content: bytes) -> None:
        """Create or replace a file under the folder, by a relative name such as `report/a.svg`."""
        with self._writing():
            self.storage.write(name, content)

    def read_file(self, name: str) -> bytes:
        with self._explained(f"read {name} in"):
            return self.storage.read(name)

    def on_disk(self, name: str) -> Path:
        """Where a file of the folder can be opened, for as long as this store lives."""
        with self._explained(f"read {name} in"):
            return self.storage.on_disk(name)

    def _files(self, table: Table) -> TableFiles:
        if table.name not in self._tables:
            self._tables[table.name] = TableFiles(self.storage, table)
        return self._tables[table.name]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained("write to"), self.storage.lock():
            yield

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = str(error.strerror or error).strip().rstrip(".")
            raise StoreError(f"Cannot {action} {self.path}: {reason}.") from error
