"""Load the functions that configs name, and hash their source.

A result's identity holds the hash of the source on disk. A long-lived process, such as a
notebook's, may hold an older import, which must not compute results under the new hash.
"""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from plansweep.digest import digest, hash_bytes, source_digest
from plansweep.errors import InputError
from plansweep.sweeps.user_modules import is_installed, needed_modules

_own_versions: dict[tuple[str, ...], str] = {}
# The hash of each user's module, with all that it needs, when it was last imported.
_imported_versions: dict[str, str] = {}
_imported_files: dict[str, Path] = {}
_added_folders: list[str] = []


def import_from(folders: Sequence[Path]) -> None:
    """Look for users' modules in these folders too, in place of those of an earlier call.

    They come last, so that a stray file there cannot take a library's place.
    """
    wanted = list(dict.fromkeys(map(str, folders)))
    for folder in set(_added_folders) - set(wanted):
        for name, path in list(_imported_files.items()):
            if path.is_relative_to(folder):
                _forget(name, _imported_files.pop(name))
                _imported_versions.clear()
    sys.path[:] = [folder for folder in sys.path if folder not in _added_folders]
    _added_folders[:] = [folder for folder in wanted if folder not in sys.path]
    sys.path += _added_folders
    importlib.invalidate_caches()


def resolve(target: str) -> tuple[Callable[..., Any], inspect.Signature]:
    module, _, name = target.rpartition(".")
    if module == "__main__":
        raise InputError(f"_target_ {target} must be in a module that workers can import.")
    if not module.startswith("plansweep.") and module not in sys.modules:
        _use_float64()
    try:
        function = getattr(importlib.import_module(module), name)
        return function, _signature(function)
    except Exception as error:
        raise InputError(f"_target_ {target} cannot be loaded: {_reason(module, error)}") from None


_signature = lru_cache(256)(inspect.signature)


def _use_float64() -> None:
    """Before a user's module can make a JAX array, which would otherwise be float32."""
    os.environ["JAX_ENABLE_X64"] = "1"
    if "jax" in sys.modules:
        sys.modules["jax"].config.update("jax_enable_x64", True)


def _reason(module: str, error: Exception) -> str:
    top = module.partition(".")[0]
    own = filter(Path.exists, (Path(folder, f"{top}.py") for folder in _added_folders))
    imported = getattr(sys.modules.get(top), "__file__", None)
    if (path := next(own, None)) and top in sys.modules and imported != str(path):
        return f"{path} has the name of another Python module, which hides it. Rename it."
    if isinstance(error, ModuleNotFoundError) and error.name == top:
        return f"there is no {top}.py in or beside the --config-dir, or on Python's path."
    return located(error)


def located(error: BaseException) -> str:
    """An exception from a user's code, with the last line of theirs that it passed through."""
    ours = Path(__file__).parents[1]
    frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    places = [
        f" ({path}, line {line})"
        for path, line in frames
        if path.is_file() and not (is_installed(path) or path.is_relative_to(ours))
    ]
    first_line = next(iter(str(error).strip().splitlines()), "").rstrip(".")
    return f"{type(error).__name__}: {first_line}{''.join(places[-1:])}."


def own_version(modules: tuple[str, ...]) -> str:
    """The hash of some of plansweep's own modules."""
    version = source_digest(modules)
    if _own_versions.setdefault(modules, version) != version:
        raise InputError("plansweep's source has changed since it was imported. Restart Python.")
    return version


def target_version(target: str) -> str:
    """The hash of a target's source. What is a user's own is imported again if it has changed."""
    module = target.rpartition(".")[0]
    if module.startswith("plansweep."):
        resolve(target)
        return own_version((module,))
    needed = needed_modules(module)
    version = digest({name: hash_bytes(path.read_bytes()) for name, path in needed.items()})[:16]
    if _imported_versions.get(module) != version:
        for name, path in needed.items():
            if path.suffix == ".py" and not is_installed(path):
                _forget(name, path)
                _imported_files[name] = path
        _imported_versions[module] = version
    resolve(target)
    return version


def _forget(module: str, path: Path) -> None:
    sys.modules.pop(module, None)
    package, _, name = module.rpartition(".")
    if inspect.ismodule(getattr(sys.modules.get(package), name, None)):
        delattr(sys.modules[package], name)
    # Python would trust its bytecode after an edit that keeps the file's size and second.
    with suppress(OSError):
        Path(cache_from_source(str(path))).unlink()


def user_files(target: str) -> dict[str, Path]:
    """The source files of a user's own that a target needs, by their paths below an import root."""
    files = {}
    for name, path in needed_modules(target.rpartition(".")[0]).items():
        if not is_installed(path):
            depth = name.count(".") + (path.name == "__init__.py")
            files[path.relative_to(path.parents[depth]).as_posix()] = path
    return files
