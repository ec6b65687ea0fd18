"""Find the source files of a user's own that a module needs, without running any of them."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import TypeAlias

# Source files by the name of their module.
Modules: TypeAlias = dict[str, Path]

_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD = Path(sysconfig.get_path("stdlib"))


def is_installed(path: Path) -> bool:
    return not _INSTALLED.isdisjoint(path.parts) or path.is_relative_to(_STANDARD)


def needed_modules(module: str) -> Modules:
    """The module, its packages, and all that their `import` statements reach.

    Installed libraries are left out, but for the one that the module itself belongs to.
    """
    home = module.partition(".")[0]
    found: Modules = {}
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top in ("", "plansweep", "__main__") or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if (path := _source_of(name)) and (top == home or not is_installed(path)):
            found[name] = path
            waiting += _imports(name, path)
    return found


def _source_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if not rest:
        return Path(spec.origin) if spec.has_location and spec.origin else None
    places = (Path(folder, *rest) for folder in spec.submodule_search_locations or ())
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _imports(module: str, path: Path) -> Iterator[str]:
    """Every name that may be a module which this one imports, inside functions too."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    try:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
    except (SyntaxError, ValueError, ImportError):
        return  # Importing the module will say what is wrong with it.
