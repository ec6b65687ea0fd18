"""A problem or a solver as its config gives it: a function, its arguments and its input files."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from plansweep.errors import InputError
from plansweep.source_code import is_own
from plansweep.sweeps.identity.inputs import InputFile
from plansweep.sweeps.identity.parameters import canonical, names_a_file, takes_whole_numbers
from plansweep.sweeps.identity.targets import located, resolve


@dataclass(frozen=True, eq=False)
class Part:
    """One half of a cell.

    Attributes:
        group: `problem` or `solver`.
        name: Its config's name.
        target: The dotted name of the function that builds it.
        inputs: The files that its parameters name, once `with_inputs` has read them.
    """

    group: str
    name: str
    target: str
    params: dict[str, Any]
    inputs: Mapping[str, InputFile] = field(default_factory=dict)

    @classmethod
    def from_config(cls, group: str, name: str | None, node: object) -> "Part":
        if not isinstance(node, dict) or not isinstance(node.get("_target_"), str):
            raise InputError(f"{group} needs a config with a _target_. See `plansweep list`.")
        params = {key: value for key, value in node.items() if key != "_target_"}
        return cls(group, name or node["_target_"], node["_target_"], params)

    def with_inputs(self, read: Callable[[str], InputFile]) -> "Part":
        """Read its files. A folder, or a file that is yet to be written, is no input."""
        inputs = {}
        for key, value in self.params.items():
            required = self.group == "problem" and key in ("path", "scenario")
            if value is not None and names_a_file(key) and (required or isinstance(value, str)):
                path = os_path(str(value))
                if required or Path(path).is_file():
                    inputs[key] = read(path)
        paths = {key: file.path for key, file in inputs.items()}
        return replace(self, params=self.params | paths, inputs=inputs)

    def __str__(self) -> str:
        return f"{self.group}={self.name}"

    @cached_property
    def identity(self) -> list[Any]:
        """A file counts by its content, so it can move without its results being recomputed."""
        files = {key: file.name for key, file in self.inputs.items()}
        return [self.name, self.target, canonical(self.params | files)]

    @cached_property
    def _key(self) -> str:
        return json.dumps([self.name, self.target, self.params], sort_keys=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def build(self) -> Any:
        """Call the target, on its input files as they were read."""
        while True:
            paths = {key: file.on_disk() for key, file in self.inputs.items()}
            built = self._call(self.params | paths)
            # If one was edited during the call, the next call is given its copy.
            if all(file.on_disk() == paths[key] for key, file in self.inputs.items()):
                return built

    def _call(self, params: dict[str, Any]) -> Any:
        """A complaint about one of the arguments gets that key's full name."""
        function, signature = resolve(self.target)
        # A copy, so that a function which changes its arguments cannot change the cell.
        params = copy.deepcopy(params)
        for key in params.keys() & signature.parameters.keys():
            whole = isinstance(params[key], float) and params[key].is_integer()
            if whole and takes_whole_numbers(signature.parameters[key]):
                params[key] = int(params[key])
        try:
            signature.bind(**params)
        except TypeError as error:
            raise InputError(f"{self}: {error}.") from None
        try:
            with users_faults(self):
                return function(**params)
        except InputError as error:
            subject = str(error).partition(" ")[0].split("[")[0]
            prefix = f"{self.group}." if subject in self.params else f"{self}: "
            raise InputError(f"{prefix}{error}") from error.__cause__


def os_path(text: str) -> str:
    """A path in its usual form, with `~` expanded if that user exists."""
    try:
        return str(Path(text).expanduser())
    except RuntimeError:
        return text


@contextmanager
def users_faults(*parts: Part) -> Iterator[None]:
    """What a user's own code raises while a run is being checked is bad input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if all(is_own(part.target) for part in parts):
            raise
        raise InputError(located(error)) from error
