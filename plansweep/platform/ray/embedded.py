"""A private Ray for one run: on loopback only, contacting nothing, and gone afterwards."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from plansweep.platform.ray import internals
from plansweep.platform.ray.session import ray_session

_ENVIRONMENT = {
    # Ray's switch for "this machine only". Without it, Ray listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray would add 15 to the caller's, and any other work would then starve the workers.
    "RAY_worker_niceness": "0",
}
# Results are small, and Ray would otherwise claim 30% of the memory.
OBJECT_STORE_BYTES = 2**30
# A socket's path may have 103 bytes on macOS, and Ray's own part of it has up to 68.
_LONGEST_FOLDER = 35


@contextmanager
def embedded_ray(cpus: int, gpus: int | None = 0) -> Iterator[None]:
    """Run Ray within the `with`. If `gpus` is None, it has those that it finds."""
    import_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    with (
        patch.dict(os.environ, _ENVIRONMENT, PYTHONPATH=import_path, RAY_TMPDIR=_folder_for_ray()),
        internals.on_loopback(),
        internals.without_api_server(),
        internals.without_reaper(),
        _processes_ending_with_us(),
        ray_session(
            address="local",
            num_cpus=cpus,
            num_gpus=gpus,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
        ),
    ):
        yield


def _folder_for_ray() -> str:
    """The user's temporary folder, unless its path is too long for the sockets that go in it."""
    chosen = (os.environ.get(name) for name in ("RAY_TMPDIR", "TMPDIR"))
    paths = (Path(folder).absolute() for folder in chosen if folder)
    return str(next((path for path in paths if len(bytes(path)) <= _LONGEST_FOLDER), "/tmp"))


@contextmanager
def _processes_ending_with_us() -> Iterator[None]:
    """Ray's processes start in one group, which ends with the `with` or with this process.

    Left to themselves, its agents can spend a minute trying to reach their dead head.
    """
    # Its input ends when this process does.
    command = ["/bin/sh", "-c", "read -r _; kill -KILL 0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as leader:

        def start(command: list[str], **options: Any) -> subprocess.Popen[Any]:
            # A process outside the terminal's own group is stopped if it reads the terminal.
            options["stdin"] = options["stdin"] or subprocess.DEVNULL
            return subprocess.Popen(command, process_group=leader.pid, **options)

        try:
            with internals.processes_started_by(start):
                yield
        finally:
            os.killpg(leader.pid, signal.SIGKILL)
