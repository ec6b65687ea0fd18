"""Numba decorators whose disk cache is shared by a machine's processes and never goes stale.

Numba's own cache misses changes to a callee in another file, and its index has no lock. So the
folder is named after all kernel sources, and processes take turns to compile.
"""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from filelock import FileLock
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from plansweep.digest import source_digest
from plansweep.solvers.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
# Numba checks a signed index for being negative at every use, so kernels' indices are unsigned.
Indices: TypeAlias = NDArray[np.uint32]

_SOURCES = (
    __name__,
    "plansweep.solvers.counters",
    "plansweep.solvers.stream",
    "plansweep.solvers.ssp",
    "plansweep.solvers.mdp",
    "plansweep.solvers.pomdp",
    "plansweep.problems.pomdp.model",
    "plansweep.problems.splitmix",
    "plansweep.problems.ssp.model",
)


@cache
def _cache() -> tuple[Path, FileLock] | None:
    """The folder and its lock, or None where it cannot be written."""
    folder = cache_folder(f"{numba.__version__}-{source_digest(_SOURCES)}")
    return None if folder is None else (folder, FileLock(folder / ".lock"))


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls. Floating-point operations keep their written order.

    It must not return arrays in a tuple: Numba can crash on those if Ctrl-C came during the call.
    """
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if numba.config.DISABLE_JIT or (found := _cache()) is None:  # type: ignore[attr-defined]
        return dispatcher
    folder, lock = found
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = users_folder
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with event.trigger_event("numba:compiler_lock"), lock:
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    return dispatcher


_compiler_clock = event.TimingListener()
event.register("numba:compiler_lock", _compiler_clock)


def running_seconds() -> float:
    """A clock that stops while this process compiles kernels, loads them, or waits its turn."""
    return time.perf_counter() - (_compiler_clock.duration if _compiler_clock.done else 0.0)


def inlined_kernel(function: Function) -> Function:
    """A small kernel that allocates nothing, and that other kernels inline."""
    return kernel(function, forceinline=True, _nrt=False)


def helper(function: Function) -> Function:
    """Let kernels call a small function, which is inlined there and stays plain Python here."""
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


def method_caller(name: str) -> Callable[..., Any]:
    """A function that calls its first argument's method of this name.

    In a kernel, that argument must be a named tuple whose method is a kernel.
    """

    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    @overload(call)
    def compiled(owner, *arguments):  # type: ignore[no-untyped-def]
        method = getattr(owner.instance_class, name)
        return lambda owner, *arguments: method(owner, *arguments)

    return call


def frozen(array: Any, dtype: type) -> Any:
    """A read-only array in C order. Arrays of one kind share one compilation."""
    view: Any = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def nanoseconds() -> int:
    """That clock for kernels too, in which nothing compiles. Only differences mean anything."""
    return int(running_seconds() * 1e9)


@intrinsic
def _clock_gettime(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        i32, i64 = ir.IntType(32), ir.IntType(64)
        timespec = cgutils.alloca_once(builder, ir.LiteralStructType([i64, i64]))
        prototype = ir.FunctionType(i32, [i32, timespec.type])
        clock = cgutils.get_or_insert_function(builder.module, prototype, "clock_gettime")
        builder.call(clock, [i32(time.CLOCK_MONOTONIC), timespec])
        seconds, rest = cgutils.unpack_tuple(builder, builder.load(timespec), 2)
        return builder.add(builder.mul(seconds, i64(10**9)), rest)

    return numba.int64(), generate


@overload(nanoseconds)
def _compiled_nanoseconds() -> Any:
    return lambda: _clock_gettime()  # type: ignore[call-arg]
