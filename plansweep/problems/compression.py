"""Unpack a file that was saved compressed, as `to_csv("model.csv.gz")` saves one."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from typing import Any

from plansweep.errors import InputError


def _open_zip(packed: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError("is a workbook or a document. Save it as CSV or plain text.")
    if len(names := [name for name in names if not name.endswith("/")]) != 1:
        raise InputError(f"is an archive of {len(names)} files. Unpack it, and name one of them.")
    return archive.open(names[0])


_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"PK\x03\x04": _open_zip,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}


def unpacked(content: bytes, path: object, limit: int) -> bytes:
    """What a gzip, bzip2, xz or zip file holds, up to `limit` bytes. Other content is unchanged."""
    for magic, opener in _OPENERS.items():
        if content.startswith(magic):
            try:
                content = opener(io.BytesIO(content)).read(limit + 1)
            except InputError as error:
                raise InputError(f"{path} {error}") from None
            except (
                *(OSError, EOFError, RuntimeError),
                *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
            ) as error:
                raise InputError(f"{path} cannot be unpacked: {error}.") from None
            if len(content) > limit:
                raise InputError(f"{path} unpacks to more than the limit of {limit >> 20:,} MB.")
            break
    return content
