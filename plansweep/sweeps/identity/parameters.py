"""What the name, the value or the annotation of a parameter says about it."""

import inspect
import re
from typing import Any

_SCALARS = {"int", "float", "bool", "str", "None"}


def names_a_file(key: str) -> bool:
    """Whether a parameter, or a dotted key that ends in one, is by its name an input file."""
    name = key.rpartition(".")[2]
    return name in ("path", "scenario") or name.endswith("_path")


def canonical(value: Any) -> Any:
    """`1` and `1.0` are one value."""
    if isinstance(value, dict):
        return {str(key): canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _types(parameter: inspect.Parameter) -> set[str]:
    """The names of the types that it is annotated with, or else of its default's type."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        known = parameter.default is not None and parameter.default is not parameter.empty
        return {type(parameter.default).__name__ if known else "Any"}
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    words = set(re.findall(r"\w+", re.sub(r"Literal\[.*?\]", "str", text)))
    return words - {"typing", "Optional", "Union"}


def takes_one_value(parameter: inspect.Parameter) -> bool:
    """Whether a list cannot be meant as its value."""
    return _types(parameter) <= _SCALARS


def takes_whole_numbers(parameter: inspect.Parameter) -> bool:
    """Whether `1e3` must reach it as `1000`."""
    return "int" in (types := _types(parameter)) and "float" not in types
