"""Read an expected-free-energy problem from YAML. Its keys are the arguments of the classes."""

import difflib
import inspect
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any

import yaml

from plansweep.errors import InputError
from plansweep.problems.actions import ActionSet
from plansweep.problems.checks import read_bytes
from plansweep.problems.gaussian.models import Coupling, FlatModel, GraphModel, Node, Sensor
from plansweep.problems.gaussian.noise import Well
from plansweep.problems.gaussian.problem import Belief, EfeProblem, Preference

MAX_FILE_BYTES = 32 * 2**20
MAX_NUMBERS = 10_000_000
MAX_DEPTH = 32

_SECTIONS = {"belief": Belief, "preference": Preference, "actions": ActionSet, "sensor": Sensor}
_LISTS = {"nodes": Node, "couplings": Coupling}
_NOISES = ("noise", "dynamics_noise")


class _MisreadError(Exception):
    """What is wrong, and the YAML node where it is."""

    def __init__(self, node: yaml.Node, message: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {message}")


def read_efe_file(path: str | PathLike[str], *, true_state: Any = None) -> EfeProblem:
    """The problem in a YAML (or JSON) file: a graph if it has `nodes`, and otherwise flat."""
    content = read_bytes(path, MAX_FILE_BYTES)
    try:
        _check_size(content)
        root = yaml.compose(content, yaml.CSafeLoader)
        if root is None:
            raise InputError("the file is empty.")
        problem = _problem(root)
    except (_MisreadError, InputError) as error:
        raise InputError(f"{path}, {error}") from None
    except yaml.YAMLError as error:
        detail = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {detail}") from None
    return problem if true_state is None else replace(problem, true_state=true_state)


def _check_size(content: bytes) -> None:
    """Bound the nesting, and the size once aliases are expanded, before anything is built."""
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise InputError(
                    f"the alias *{event.anchor} refers to a list or mapping around it."
                )
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if total > MAX_NUMBERS or len(opened) > MAX_DEPTH:
            raise InputError(
                f"the file is past the limit of {MAX_NUMBERS:,} values, nested {MAX_DEPTH} deep."
            )


def _problem(root: yaml.Node) -> EfeProblem:
    entries = _entries(root, "the file")
    model_class = GraphModel if "nodes" in entries else FlatModel
    sections = ["belief", "preference", "actions"]
    _check_keys(root, entries, _keys(model_class) | dict.fromkeys(sections, True), "the file")
    parts = {key: _value(key, entries[key], key) for key in sections}
    rest = {key: node for key, node in entries.items() if key not in sections}
    parts["model"] = _build(model_class, root, rest, "")
    try:
        return EfeProblem(**parts)
    except InputError as error:
        raise _located(error, root, entries, "") from None


def _entries(node: yaml.Node, name: str) -> dict[str, yaml.Node]:
    """A mapping's values by key, in lower case. `<<: *anchor` fills in the keys that it lacks."""
    if not isinstance(node, yaml.MappingNode):
        raise _MisreadError(node, f"{name} must be a mapping of `key: value` lines.")
    entries: dict[str, yaml.Node] = {}
    for key_node, value in node.value:
        key = str(key_node.value).strip().lower()
        key = "centre" if key == "center" else key
        if key in entries:
            raise _MisreadError(key_node, f"{name} has the key '{key}' twice.")
        entries[key] = value
    inherited = _entries(entries.pop("<<"), f"`<<` in {name}") if "<<" in entries else {}
    return inherited | entries


def _keys(target: Callable[..., Any]) -> dict[str, bool]:
    """Each argument of `target`, and whether it is required."""
    parameters = inspect.signature(target).parameters
    return {key: parameter.default is parameter.empty for key, parameter in parameters.items()}


def _check_keys(
    node: yaml.Node, entries: dict[str, yaml.Node], keys: dict[str, bool], name: str
) -> None:
    for key in entries:
        if key not in keys:
            close = difflib.get_close_matches(key, keys, n=1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Its keys are {', '.join(keys)}."
            raise _MisreadError(entries[key], f"{name} has the unknown key '{key}'. {hint}")
    for key, required in keys.items():
        if required and key not in entries:
            raise _MisreadError(node, f"{name} lacks the key '{key}'.")


def _section(target: Callable[..., Any], node: yaml.Node, name: str) -> Any:
    entries = _entries(node, name)
    if target is Well and (kind := entries.pop("kind", None)) and str(kind.value).lower() != "well":
        raise _MisreadError(kind, f"{name}.kind must be 'well'. A fixed noise is just its matrix.")
    _check_keys(node, entries, _keys(target), name)
    return _build(target, node, entries, f"{name}.")


def _build(
    target: Callable[..., Any], node: yaml.Node, entries: dict[str, yaml.Node], prefix: str
) -> Any:
    required = _keys(target)
    arguments = {
        key: _value(key, value, prefix + key)
        for key, value in entries.items()
        if required[key] or not value.tag.endswith(":null")
    }
    try:
        return target(**arguments)
    except InputError as error:
        raise _located(error, node, entries, prefix) from None


def _located(
    error: InputError, node: yaml.Node, entries: dict[str, yaml.Node], prefix: str
) -> _MisreadError:
    """Point at the key that the message starts with."""
    message = str(error)
    subject = message.removeprefix("each entry of ")
    key = max((key for key in entries if subject.startswith(key)), key=len, default="")
    return _MisreadError(entries.get(key, node), message.replace(subject, prefix + subject))


def _value(key: str, node: yaml.Node, name: str) -> Any:
    if key in _SECTIONS:
        return _section(_SECTIONS[key], node, name)
    if key in _LISTS:
        if not isinstance(node, yaml.SequenceNode):
            raise _MisreadError(node, f"{name} must be a list, with a dash before each item.")
        return [_section(_LISTS[key], item, f"{name}[{i}]") for i, item in enumerate(node.value)]
    if key in _NOISES and isinstance(node, yaml.MappingNode):
        return _section(Well, node, name)
    if isinstance(node, yaml.ScalarNode) and key == "version":
        return "" if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.ScalarNode) and key == "efe_relevant":
        return yaml.constructor.SafeConstructor.bool_values.get(node.value.lower(), node.value)
    return _numbers(node, name)


def _numbers(node: yaml.Node, name: str) -> Any:
    """Nested lists of numbers. YAML 1.1 itself would read 1e-4 as text and 010 as eight."""
    if isinstance(node, yaml.SequenceNode):
        return [_numbers(item, name) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        raise _MisreadError(node, f"{name} must hold numbers, not a mapping.")
    text = node.value.replace("\N{MINUS SIGN}", "-")
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        raise _MisreadError(
            node,
            f"{name} holds {node.value!r}, which is not a finite number. "
            "Write decimals with a point, and lists as [1.5, 2].",
        ) from None
