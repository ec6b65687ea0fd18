"""One table's Parquet files in a folder, with their details.

A file of rows has its details in files of the same name. Those are published first, so they may
hold rows too many, and only the details of a published row count. A draft of the file of rows
marks a commit in progress; one that a writer finds on its turn marks a commit to undo.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from plansweep.errors import StoreError
from plansweep.platform.store.details import details_of
from plansweep.platform.store.files import (
    ENDING,
    FAILURES,
    DamagedError,
    decoded,
    encoded,
    new_name,
    table_files,
)
from plansweep.platform.store.storage import FileInfo, Storage, draft_of, drafted
from plansweep.platform.store.tables import OK, Row, Table

# A writer rewrites its newest file until it holds this much, so that slow runs leave few files.
_SEGMENT_BYTES = 2 * 2**20
_RECOMPUTED = "The next run sets it aside and recomputes its rows."


class DamagedFileError(StoreError):
    """A file was read, and what it holds is wrong. Unlike an outage, this will not pass."""


class TableFiles:
    """Methods that write need the folder's lock."""

    def __init__(self, folder: Storage, table: Table) -> None:
        self.folder, self.table = folder, table
        # Of the rows that did not fail, in the files looked at so far.
        self.keys: set[tuple[Any, ...]] = set()
        self._indexed: dict[str, FileInfo] = {}
        self._written: dict[str, int] = {}
        self._segment: tuple[str, list[pa.Table]] | None = None

    def entries(self) -> dict[str, FileInfo]:
        return self.folder.entries(self.table.name)

    def names(self) -> list[str]:
        """The files of rows, with that of the failures."""
        entries = self.entries()
        return table_files(entries) + [FAILURES] * (FAILURES in entries)

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self._read(self.table, name, columns)

    def _read(self, table: Table, name: str, columns: Sequence[str] | None) -> pa.Table:
        file = f"{table.name}/{name}"
        try:
            with self.folder.open(file) as source:
                return decoded(source, table.schema, columns)
        except DamagedError as error:
            remedy = _RECOMPUTED
            # Runs look only at the ends of files of details, which are large.
            if table is not self.table and self.ends_whole(file):
                remedy = (
                    f"Move it and the file of that name in {self.table.name} away, and the next "
                    "run recomputes their rows."
                )
            message = f"{self.folder.locate(file)} is damaged ({error}). {remedy}"
            raise DamagedFileError(message) from None

    def ends_whole(self, file: str) -> bool:
        return self.folder.tail(file, len(ENDING)) == ENDING

    def read_details(
        self,
        details: Table,
        name: str,
        where: pc.Expression | None = None,
        columns: Sequence[str] | None = None,
    ) -> pa.Table:
        """The details of the rows in one file whose link column passes `where`."""
        link, names = details.key[0], list(columns or details.schema.names)
        none = details.schema.empty_table().select(names)
        owners = self.read(name, [link])
        owners = owners if where is None else owners.filter(where)
        if not len(owners):
            return none
        try:
            rows = self._read(details, name, list(dict.fromkeys([*names, link])))
        except FileNotFoundError:
            if details is not self.table.details[0]:
                return none
            file = self.folder.locate(f"{details.name}/{name}")
            raise DamagedFileError(f"{file} is missing. {_RECOMPUTED}") from None
        return rows.filter(pc.is_in(rows[link], owners[link].combine_chunks())).select(names)

    def index(self, entries: dict[str, FileInfo]) -> None:
        """Add to `keys` those of the files that are new or have changed."""
        names = [
            name
            for name in table_files(entries)
            if entries[name] != self._indexed.get(name)
            and entries[name].size != self._written.get(name)
        ]
        parts = self.folder.each(lambda name: self.read(name, self.table.key), names)
        for name, rows in zip(names, parts, strict=True):
            self.keys.update(self._keys_of(rows))
            self._indexed[name] = entries[name]

    def _keys_of(self, rows: pa.Table) -> Iterator[tuple[Any, ...]]:
        return zip(*(rows[column].to_pylist() for column in self.table.key), strict=True)

    def commit(self, rows: Sequence[Row]) -> None:
        """Add the rows whose keys are new. Any row takes the place of an earlier failure."""
        entries = self.entries()
        self.undo_unfinished(entries)
        self.index(entries)
        good: dict[tuple[Any, ...], Row] = {}
        failed: dict[tuple[Any, ...], Row] = {}
        for row in rows:
            if (key := self.table.key_of(row)) not in self.keys:
                (good if row.get("status", OK) == OK else failed)[key] = row
        if failed or FAILURES in entries:
            old = self.read(FAILURES) if FAILURES in entries else self.table.schema.empty_table()
            stays = [key not in good and key not in failed for key in self._keys_of(old)]
            new = [row for key, row in failed.items() if key not in good]
            if new or not all(stays):
                kept = old.filter(pa.array(stays, pa.bool_()))
                added = pa.Table.from_pylist(new, self.table.schema)
                self.write(self.table, FAILURES, pa.concat_tables([kept, added]))
        if good:
            self._append(list(good.values()), entries)
            self.keys.update(good)

    def write(self, table: Table, name: str, rows: pa.Table) -> int:
        """Publish a file of the table or of its details, and return its size."""
        content = encoded(rows)
        self.folder.write(f"{table.name}/{name}", content)
        return len(content)

    def _append(self, rows: list[Row], entries: dict[str, FileInfo]) -> None:
        table = self.table
        contents = [pa.Table.from_pylist(rows, table.schema)]
        contents += [details_of(details, rows) for details in table.details]
        name, segment, self._segment = new_name(), self._segment, None
        # Another run may have set the file aside, and recomputed its rows.
        if segment and segment[0] in entries and _size(contents) < _SEGMENT_BYTES:
            name, earlier = segment
            pairs = zip(earlier, contents, strict=True)
            contents = [pa.concat_tables(pair).combine_chunks() for pair in pairs]
        mark = draft_of(f"{table.name}/{name}")
        if table.details:
            self.folder.write(mark, b"")
        for details, content in zip(table.details, contents[1:], strict=True):
            if len(content):
                self.write(details, name, content)
        self._written[name] = self.write(table, name, contents[0])
        if table.details:
            self.folder.delete(mark)
        if _size(contents) < _SEGMENT_BYTES:
            self._segment = name, contents

    def undo_unfinished(self, entries: dict[str, FileInfo]) -> None:
        """Remove what a writer that died in a commit had published of it."""
        for name in filter(None, map(drafted, entries)):
            for details in self.table.details:
                file = f"{details.name}/{name}"
                self.folder.delete(draft_of(file))
                if name not in entries:
                    self.folder.delete(file)
                elif self.folder.size(file) is not None:
                    self.write(details, name, self.read_details(details, name))
            self.folder.delete(draft_of(f"{self.table.name}/{name}"))


def _size(contents: Iterable[pa.Table]) -> int:
    return sum(content.nbytes for content in contents)
