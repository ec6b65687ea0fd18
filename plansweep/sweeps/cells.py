"""A cell: one resolved problem and solver, their identity, and the objects that they build."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from plansweep.digest import digest, hash_bytes
from plansweep.errors import InputError
from plansweep.problems.checks import read_bytes
from plansweep.sweeps.targets import located, resolve

MAX_INPUT_BYTES = 2**30
FILE_KEYS = ("path", "scenario")


@dataclass(frozen=True, eq=False)
class Part:
    """A problem or a solver: the function that builds it, and its arguments."""

    group: str
    name: str
    target: str
    params: dict[str, Any]

    @classmethod
    def from_config(cls, group: str, name: str | None, node: object) -> "Part":
        if not isinstance(node, dict) or not isinstance(node.get("_target_"), str):
            raise InputError(f"{group} needs a config with a _target_. See `plansweep list`.")
        params = {key: value for key, value in node.items() if key != "_target_"}
        part = cls(group, name or node["_target_"], node["_target_"], params)
        params |= {key: str(Path(path).expanduser()) for key, path in part.files.items()}
        return part

    @property
    def files(self) -> dict[str, str]:
        """The parameters that name input files."""
        keys = FILE_KEYS if self.group == "problem" else ()
        return {key: str(self.params[key]) for key in keys if self.params.get(key) is not None}

    def __str__(self) -> str:
        return f"{self.group}={self.name}"

    @cached_property
    def _key(self) -> str:
        return json.dumps([self.target, self.params], sort_keys=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def build(self) -> Any:
        """Call the target. A complaint about one of its arguments gets that key's full name."""
        function, signature = resolve(self.target)
        try:
            signature.bind(**self.params)
        except TypeError as error:
            raise InputError(f"{self}: {error}.") from None
        try:
            with users_faults(self):
                # A copy, so that a function which changes its arguments cannot change the cell.
                return function(**copy.deepcopy(self.params))
        except InputError as error:
            subject = str(error).partition(" ")[0].split("[")[0]
            prefix = f"{self.group}." if subject in self.params else f"{self}: "
            raise InputError(f"{prefix}{error}") from error.__cause__


@contextmanager
def users_faults(*parts: Part) -> Iterator[None]:
    """What a user's own code raises while a run is being checked is bad input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if all(part.target.startswith("plansweep.") for part in parts):
            raise
        raise InputError(located(error)) from error


@dataclass(frozen=True)
class InputFile:
    """The content of a problem's file, which results keep a copy of."""

    content: bytes
    name: str

    @classmethod
    def read(cls, path: str) -> "InputFile":
        content = read_bytes(path, MAX_INPUT_BYTES)
        return cls(content, f"inputs/{hash_bytes(content)}{Path(path).suffix.lower()}")


@dataclass(frozen=True)
class Cell:
    """A problem and a solver.

    Attributes:
        settings: The top-level keys that its results depend on.
        inputs: Where the result folder keeps each of the problem's files, by its key.
        problem_code: A hash of the source that builds and evaluates the problem.
        solver_code: A hash of the source of the solver's target.
    """

    problem: Part
    solver: Part
    settings: dict[str, Any]
    inputs: dict[str, str]
    problem_code: str
    solver_code: str

    @cached_property
    def code_version(self) -> str:
        return digest(self.problem_code, self.solver_code)[:16]

    @cached_property
    def problem_id(self) -> str:
        """A file counts by its content, so it can move without its results being recomputed."""
        params = canonical(self.problem.params | self.inputs)
        return digest(self.problem.name, self.problem.target, params, self.problem_code)[:16]

    @cached_property
    def id(self) -> str:
        solver = self.solver.name, self.solver.target, canonical(self.solver.params)
        return digest(self.problem_id, solver, self.solver_code, self.settings)[:16]

    def config(self) -> str:
        """The resolved config, as JSON."""
        parts = {p.group: {"_target_": p.target} | p.params for p in (self.problem, self.solver)}
        return json.dumps(parts | self.settings)


def canonical(value: Any) -> Any:
    """`1` and `1.0` are one value."""
    if isinstance(value, dict):
        return {str(key): canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
