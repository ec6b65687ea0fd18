"""A private Ray for one run: on loopback only, contacting nothing, and gone afterwards."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from ray._private import ray_constants, worker

from plansweep.platform.ray_session import ray_session, without_api_server

_ENVIRONMENT = {
    # Ray's switch for "this machine only". Without it, Ray listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Results are small, and Ray would otherwise claim 30% of the memory.
OBJECT_STORE_BYTES = 2**30


@contextmanager
def embedded_ray(cpus: int, gpus: int | None = 0) -> Iterator[None]:
    """Run Ray within the `with`. If `gpus` is None, it has those that it finds."""
    import_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    with (
        patch.dict(os.environ, _ENVIRONMENT, PYTHONPATH=import_path),
        # This process's Ray read its environment when it was imported.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        without_api_server(),
        ray_session(
            address="local",
            num_cpus=cpus,
            num_gpus=gpus,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
        ),
        _agents_dying_with_us(),
    ):
        yield


@contextmanager
def _agents_dying_with_us() -> Iterator[None]:
    """If the driver is killed, Ray's agents would spend a minute trying to tell its dead head."""
    node: Any = worker.global_worker.node
    (raylet,) = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    agents = []
    for child in psutil.Process(raylet.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if re.fullmatch(r"ray::\w+Agent", "".join(child.cmdline()).strip()):
                agents.append(str(child.pid))
    # Its input ends when this process does.
    command = ["/bin/sh", "-c", 'read -r _; kill -KILL "$@" 2>/dev/null', "sh", *agents]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as reaper:
        try:
            yield
        finally:
            reaper.kill()
