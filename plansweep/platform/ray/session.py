"""Connect this process to a Ray for a while, and leave the process as it was."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray

from plansweep.errors import InputError
from plansweep.platform.interrupts import ctrl_c_deferred
from plansweep.platform.ray import internals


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
        stack.enter_context(internals.without_uv_environment())
        # Ray would colour what workers print, even in a log file.
        stack.enter_context(patch.dict(os.environ, RAY_COLOR_PREFIX="0"))
        stack.callback(ctrl_c_deferred()(ray.shutdown))
        with (
            # Left half connected, this process would abort when it next used Ray.
            ctrl_c_deferred(),
            internals.without_signal_handlers(),
            warnings.catch_warnings(),
        ):
            # JAX warns of any fork. Ray's are followed at once by an exec.
            warnings.filterwarnings("ignore", r"os\.fork\(\) was called")
            ray.init(logging_level=logging.ERROR, **options)
        yield
