"""Teach Numba to call plain functions, and the methods of named tuples, inlining them."""

from functools import cache
from types import FunctionType
from typing import Any

from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, overload

_INLINED: Any = {"error_model": "numpy", "forceinline": True}
_method_templates: dict[FunctionType, type] = {}


@cache
def allow_function(function: FunctionType, counts_references: bool) -> None:
    """Unless told to count references to arrays, it does so only if its caller does.

    Where a function is allowed both ways, Numba tries them in that order until one compiles.
    """

    def implementation(*args: Any, **kwargs: Any) -> FunctionType:
        if counts_references:
            # Numba would remember what failed without counting, and not try it again.
            vars(cpu_target.typing_context.callstack).get("_fail_cache", {}).clear()
        return function

    options = _INLINED | {"_nrt": True} if counts_references else _INLINED
    overload(function, strict=False, jit_options=options)(implementation)


@cache
def allow_method(function: FunctionType) -> None:
    """Make `owner.name(…)` a call of an allowed function, for named tuples that have it as that."""

    def resolve(typing_context: Any, arguments: Any, keywords: Any) -> tuple[Any, Any]:
        callee = typing_context.resolve_value_type(function)
        return callee, callee.get_call_type(typing_context, arguments, keywords)

    class Call(AbstractTemplate):
        key = (types.BaseNamedTuple, function)
        this: Any

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return resolve(self.context, (self.this, *arguments), keywords)[1].as_method()

    @lower_builtin(Call.key, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call = context.get_function(*resolve(context.typing_context, signature.args, {}))
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    _method_templates[function] = Call


@infer_getattr
class _Methods(AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:  # type: ignore[override]
        member = getattr(owner.instance_class, name, None)
        template = _method_templates.get(member) if isinstance(member, FunctionType) else None
        return template and types.BoundFunction(template, owner)
