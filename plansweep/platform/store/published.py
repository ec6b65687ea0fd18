"""Files for people, such as a report, in a folder that may also hold their own.

Each publication first leaves a record of its files' hashes. A file is ours to replace or delete
only while a record has its hash. Records have unique names, so they survive a copy of one folder
into another.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress

from plansweep.errors import InputError
from plansweep.platform.store.storage import Storage

_RECORDS = ".published"


def publish(storage: Storage, files: Mapping[str, bytes], group: str) -> None:
    """Make `files` the whole of a group. It needs the storage's lock."""
    folder = f"{_RECORDS}/{group}"
    records = [f"{folder}/{name}" for name in storage.entries(folder) if name.endswith(".json")]
    known: set[tuple[str, str]] = set()
    for record in records:
        with suppress(ValueError, TypeError):
            known |= {(name, digest) for name, digest in json.loads(storage.read(record))}
    # A record could be anyone's, and must not reach outside the folder.
    known = {pair for pair in known if not {"", ".."} & set(pair[0].split("/"))}
    if group == "report":
        known |= _unrecorded_report(storage, files, {name for name, _ in known})
    present = {name: _read(storage, name) for name in {*files, *(name for name, _ in known)}}
    ours = {name for name, old in present.items() if (name, _digest(old)) in known}
    if theirs := [n for n in files if n not in ours and present[n] not in (None, files[n])]:
        others = f" The same goes for {', '.join(theirs[1:])}." if theirs[1:] else ""
        raise InputError(
            f"{storage.locate(theirs[0])} is in the way: plansweep did not write it, or it has "
            f"been edited since. Move it or delete it, and try again.{others} Nothing was changed."
        )
    new = {(name, _digest(content)) for name, content in files.items()}
    pairs = sorted(new | {(name, _digest(present[name])) for name in ours})
    storage.write(f"{folder}/{uuid.uuid4().hex}.json", json.dumps(pairs).encode())
    for name, content in files.items():
        if present[name] != content:
            storage.write(name, content)
    for name in [*(ours - files.keys()), *records]:
        storage.delete(name)


def _unrecorded_report(
    storage: Storage, files: Mapping[str, bytes], recorded: set[str]
) -> set[tuple[str, str]]:
    """The names and hashes of what plansweep 0.2 wrote, which kept no record."""
    names, page = [], _read(storage, "report.html") or b""
    if "report.html" not in recorded and " · plansweep</title>".encode() in page:
        listed = b"".join(re.findall(rb"as \.csv, \.md and \.tex: ([^<]*)\.</footer>", page))
        names = ["report.html", *(stem.decode() for stem in re.findall(rb"tables/[\w-]+", listed))]
    # It also left the tables of earlier reports, which are known by the opening of their LaTeX.
    for name in files.keys() - recorded:
        if name.endswith(".tex") and re.match(
            rb"% .*\n\\begin\{tabular\}\{[lr]*\}\n\\toprule\n", _read(storage, name) or b""
        ):
            names.append(name.removesuffix(".tex"))
    endings = ("", ".csv", ".md", ".tex")
    found = {name + end: _read(storage, name + end) for name in names for end in endings}
    return {(name, _digest(content)) for name, content in found.items() if content is not None}


def _read(storage: Storage, name: str) -> bytes | None:
    return storage.read(name) if storage.info(name) else None


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()
