"""Teach Numba to call a `Recorder`, which it sees as a named tuple of two arrays."""

from typing import Any

from numba.core import types
from numba.extending import lower_builtin, overload_method

from plansweep.solvers.records import MAX_NAME_LENGTH, MAX_NAMES, Recorder

_BAD_NAME = f"A metric's name must be text of 1 to {MAX_NAME_LENGTH} characters."
_TOO_MANY = f"Compiled code can record at most {MAX_NAMES} metrics."


def _record(self, name, value, lower_is_better=None):  # type: ignore[no-untyped-def]
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(_BAD_NAME)
    for slot in range(MAX_NAMES):
        stored = self.names[slot]
        if stored[0] == 0:
            for position, letter in enumerate(name):
                stored[position] = ord(letter)
        same = stored[len(name)] == 0
        for position, letter in enumerate(name):
            same &= stored[position] == ord(letter)
        if same:
            self.totals[slot, 0] += value
            self.totals[slot, 1] += 1
            if lower_is_better is not None:
                self.totals[slot, 2] = 1 if lower_is_better else -1
            return
    raise ValueError(_TOO_MANY)


@overload_method(types.NamedTuple, "__call__")
def _call(self, name, value, lower_is_better=None):  # type: ignore[no-untyped-def]
    implementation: Any = _record if self.instance_class is Recorder else None
    return implementation


@lower_builtin(types.NamedTuple, types.NamedTuple, types.VarArg(types.Any))
def _lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Numba types a call of a tuple by its `__call__`, but does not compile it as one."""
    return context.get_function((types.NamedTuple, "__call__"), signature)(builder, arguments)
