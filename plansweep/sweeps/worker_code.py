"""The code that workers must run, since a row is stored under the hash of the driver's."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from plansweep.digest import source_digest
from plansweep.errors import InputError
from plansweep.platform.provenance import library_versions
from plansweep.sweeps.job import SweepJob
from plansweep.sweeps.targets import resolve, user_files

_PACKAGES = ("plansweep.platform", "plansweep.problems", "plansweep.solvers", "plansweep.sweeps")
# These decide the digits of a result.
_LIBRARIES = ("jax", "jaxlib", "numba", "numpy", "scipy")


def own_source() -> str:
    return source_digest(_PACKAGES)


def require_own_source(expected: str) -> None:
    if own_source() != expected:
        raise InputError(
            f"The plansweep on {socket.gethostname()} differs from the one that started this run. "
            "Install the same release, or the same checkout, everywhere."
        )


@dataclass(frozen=True)
class UserCode:
    """The targets that are a user's own, and their source files by path below an import root."""

    targets: tuple[str, ...]
    files: dict[str, Path]

    @classmethod
    def of(cls, jobs: Iterable[SweepJob]) -> "UserCode":
        targets = {part.target for job in jobs for part in (job.cell.problem, job.cell.solver)}
        own = {target: files for target in sorted(targets) if (files := user_files(target))}
        return cls(tuple(own), {name: path for f in own.values() for name, path in f.items()})

    def contents(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in self.files.items()}


@dataclass(frozen=True)
class WorkerCheck:
    """Made in the driver, and called in each new worker.

    Attributes:
        in_place: The files that the worker imports where they lie, with their content at first.
    """

    source: str
    libraries: dict[str, str]
    targets: tuple[str, ...]
    in_place: dict[Path, bytes]
    gpu: bool

    @classmethod
    def of(cls, code: UserCode, *, shipped: bool, gpu: bool) -> "WorkerCheck":
        in_place = {} if shipped else {path: path.read_bytes() for path in code.files.values()}
        return cls(own_source(), library_versions(_LIBRARIES), code.targets, in_place, gpu)

    def __call__(self) -> None:
        host = socket.gethostname()
        require_own_source(self.source)
        found = library_versions(_LIBRARIES)
        for name, version in self.libraries.items():
            if found.get(name) != version:
                raise InputError(
                    f"{host} has {name} {found.get(name, 'missing')}, but this run started with "
                    f"{version}. Install the same version on every node."
                )
        for path, content in self.in_place.items():
            if not path.is_file() or path.read_bytes() != content:
                raise InputError(f"{path} has changed since this run started. Run it again.")
        for target in self.targets:
            try:
                resolve(target)
            except InputError as error:
                raise InputError(f"On {host}, {error}") from None
        if self.gpu:
            import jax

            if jax.default_backend() != "gpu":
                raise InputError(
                    f"cluster.gpu is true, but JAX finds no GPU on {host}. Install plansweep "
                    "there with its `gpu` extra."
                )
