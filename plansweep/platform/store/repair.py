"""Set damaged files aside, so that their units count as not yet done."""

from contextlib import suppress

from plansweep.platform.store.files import FAILURES
from plansweep.platform.store.table_files import DamagedFileError, TableFiles

SET_ASIDE = "damaged"


def repair(files: TableFiles) -> list[str]:
    """Move each damaged file and its namesakes to `damaged/`, and say which were damaged."""
    folder, table, names = files.folder, files.table, files.names()
    # The long look is taken without the lock, so that another run is not held up.
    faults = list(folder.each(lambda name: _faulty(files, name), names))
    suspects = [name for name, fault in zip(names, faults, strict=True) if fault]
    damaged = []
    if suspects:
        with folder.lock():
            for name in suspects:
                if fault := _faulty(files, name):
                    damaged.append(folder.locate(fault))
                    # Details go first: if this is cut short, their rows are found to lack them.
                    for part in (*table.details, table):
                        _set_aside(files, f"{part.name}/{name}")
    return damaged


def _faulty(files: TableFiles, name: str) -> str | None:
    """A file of rows is read in full. Details are large, and only checked for being cut short."""
    table = files.table
    try:
        files.read(name)
    except FileNotFoundError:
        return None
    except DamagedFileError:
        return f"{table.name}/{name}"
    for details in table.details if name != FAILURES else ():
        try:
            sound = files.ends_whole(f"{details.name}/{name}")
        except FileNotFoundError:
            sound = details is not table.details[0]
        if not sound:
            return f"{details.name}/{name}"
    return None


def _set_aside(files: TableFiles, file: str) -> None:
    with suppress(FileNotFoundError):
        files.folder.write(f"{SET_ASIDE}/{file}", files.folder.read(file))
        files.folder.delete(file)
