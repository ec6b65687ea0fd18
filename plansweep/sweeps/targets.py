"""Load the functions that configs name, and hash their source.

A result's identity holds the hash of the source on disk. A long-lived process, such as a
notebook's, may hold an older import, which must not compute results under the new hash.
"""

import importlib
import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from plansweep.digest import source_digest
from plansweep.errors import InputError

_loaded_versions: dict[tuple[str, ...], str] = {}


def resolve(target: str) -> tuple[Callable[..., Any], inspect.Signature]:
    module, _, name = target.rpartition(".")
    if module == "__main__":
        raise InputError(f"_target_ {target} must be in a module that workers can import.")
    try:
        function = getattr(importlib.import_module(module), name)
        return function, _signature(function)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"_target_ {target} cannot be loaded: {error}.") from None


_signature = lru_cache(256)(inspect.signature)


def own_version(modules: tuple[str, ...]) -> str:
    """The hash of some of plansweep's own modules."""
    version = source_digest(modules)
    if _loaded_versions.setdefault(modules, version) != version:
        raise InputError("plansweep's source has changed since it was imported. Restart Python.")
    return version


def target_version(target: str) -> str:
    """The hash of a target's module. A user's module is imported again if it has changed."""
    resolve(target)
    module = target.rpartition(".")[0]
    if module.startswith("plansweep."):
        return own_version((module,))
    version = source_digest([module])
    if _loaded_versions.setdefault((module,), version) != version:
        for name in sorted(sys.modules, reverse=True):
            if f"{name}.".startswith(f"{module}."):
                importlib.reload(sys.modules[name])
        _loaded_versions[module,] = version
    return version


def user_files(target: str) -> dict[str, Path]:
    """The source files of a user's own that a target needs, by their paths below an import root."""
    resolve(target)
    module = sys.modules[target.rpartition(".")[0]]
    if module.__name__.startswith("plansweep.") or module.__file__ is None:
        return {}
    path = Path(module.__file__)
    depth = module.__name__.count(".") + (path.name == "__init__.py")
    return {path.relative_to(path.parents[depth]).as_posix(): path}
