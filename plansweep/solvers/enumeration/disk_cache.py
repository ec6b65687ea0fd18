"""A disk cache for JAX that needs no lock. This uses a private part of JAX.

JAX's own either locks its folder, which many clusters' homes cannot do, or may read half a file.
"""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache

from plansweep.caches import cache_folder, keep, recall

_MAX_BYTES = 2**28


class _LocklessCache:
    """What JAX asks for compiled programs. Past its size, it drops the oldest."""

    def __init__(self, folder: Path) -> None:
        self._path = folder

    def get(self, key: str) -> bytes | None:
        return recall(self._path, key)

    def put(self, key: str, value: bytes) -> None:
        keep(self._path, key, value)
        # Another process may be dropping them too.
        with suppress(OSError):
            files, size = {file: file.stat() for file in self._path.iterdir()}, 0
            for file in sorted(files, key=lambda file: -files[file].st_mtime):
                if (size := size + files[file].st_size) > _MAX_BYTES:
                    file.unlink()


def use_disk_cache() -> None:
    """Give JAX this cache, unless the user has chosen a folder for its own."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    # One folder for each host, since a cluster's nodes may share a home and differ in processor.
    if (folder := cache_folder(f"jax-{socket.gethostname()}")) is None:
        return
    usual = compilation_cache.get_file_cache

    def cache_at(path: str) -> Any:
        return (_LocklessCache(folder), path) if path == str(folder) else usual(path)

    compilation_cache.get_file_cache = cache_at
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
