"""Connect this process to a Ray for a while, and leave the process as it was."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, utils

from plansweep.errors import InputError
from plansweep.platform.interrupts import ctrl_c_deferred


def require_no_session() -> None:
    if ray.is_initialized():
        raise InputError(
            "A run connects to Ray by itself, but this process is connected to one already. "
            "Call ray.shutdown() first, or use cluster=inline."
        )


@contextmanager
def ray_session(**options: Any) -> Iterator[None]:
    require_no_session()
    with ExitStack() as stack:
        # Under `uv run`, Ray would copy the working directory and build workers a new environment.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Ray would colour what workers print, even in a log file.
        stack.enter_context(patch.dict(os.environ, RAY_COLOR_PREFIX="0"))
        stack.callback(ctrl_c_deferred()(ray.shutdown))
        with (
            # Left half connected, this process would abort when it next used Ray.
            ctrl_c_deferred(),
            # Ray would take SIGTERM over, in Python and in C++, and never give it back.
            patch.object(utils, "set_sigterm_handler"),
            patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
            warnings.catch_warnings(),
        ):
            # JAX warns of any fork. Ray's are followed at once by an exec.
            warnings.filterwarnings("ignore", r"os\.fork\(\) was called")
            ray.init(logging_level=logging.ERROR, **options)
        yield


def without_api_server() -> Any:
    """A `with` in which a new head starts no API server.

    With the dashboard off, that server only gathers usage statistics, and asks cloud metadata
    addresses for them even when they are disabled. No option turns it off.
    """
    return patch.object(node.Node, "start_api_server", lambda *_, **__: None)
