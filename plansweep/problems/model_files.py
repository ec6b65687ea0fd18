"""Read models from YAML or JSON files, with messages that give the line at fault."""

import difflib
import re
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, TypeVar

import yaml

from plansweep.errors import InputError
from plansweep.problems.checks import read_bytes

MAX_FILE_BYTES = 32 * 2**20
MAX_NUMBERS = 10_000_000
MAX_DEPTH = 32

_WHOLE = re.compile(r"[+-]?\d+|\d+\.0+")
Built = TypeVar("Built")


class MisreadError(Exception):
    """What is wrong, and the YAML node where it is."""

    def __init__(self, node: yaml.Node, message: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {message}")


def read_model_file(path: str | PathLike[str], build: Callable[[yaml.Node], Built]) -> Built:
    """What `build` makes of a YAML or JSON file. Every error names the file."""
    content = read_bytes(path, MAX_FILE_BYTES)
    try:
        _check_size(content)
        root = yaml.compose(content, yaml.CSafeLoader)
        if root is None:
            raise InputError("the file is empty.")
        return build(root)
    except (MisreadError, InputError) as error:
        raise InputError(f"{path}, {error}") from None
    except yaml.YAMLError as error:
        detail = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise InputError(f"{path} is not valid YAML: {detail}") from None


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


def entries_of(node: yaml.Node, name: str, keys: Iterable[str] = ()) -> dict[str, yaml.Node]:
    """A mapping's values by key, in lower case or as one of `keys` spells it.

    `<<: *anchor` fills in the keys that it lacks.
    """
    spellings = {"center": "centre"} | {key.lower(): key for key in keys}
    if not isinstance(node, yaml.MappingNode):
        raise MisreadError(node, f"{name} must be a mapping of `key: value` lines.")
    entries: dict[str, yaml.Node] = {}
    for key_node, value in node.value:
        key = str(key_node.value).strip().lower()
        key = spellings.get(key, key)
        if key in entries:
            raise MisreadError(key_node, f"{name} has the key '{key}' twice.")
        entries[key] = value
    inherited = entries_of(entries.pop("<<"), f"`<<` in {name}", keys) if "<<" in entries else {}
    return inherited | entries


def check_keys(
    node: yaml.Node, entries: dict[str, yaml.Node], keys: dict[str, bool], name: str
) -> None:
    for key in entries:
        if key not in keys:
            close = difflib.get_close_matches(key, keys, n=1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Its keys are {', '.join(keys)}."
            raise MisreadError(entries[key], f"{name} has the unknown key '{key}'. {hint}")
    for key, required in keys.items():
        if required and key not in entries:
            raise MisreadError(node, f"{name} lacks the key '{key}'.")


def located(
    error: InputError, node: yaml.Node, entries: dict[str, yaml.Node], prefix: str
) -> MisreadError:
    """Point at the key that the message starts with."""
    message = str(error)
    subject = message.removeprefix("each entry of ")
    key = max((key for key in entries if subject.startswith(key)), key=len, default="")
    return MisreadError(entries.get(key, node), message.replace(subject, prefix + subject))


def numbers(node: yaml.Node, name: str) -> Any:
    """Nested lists of numbers. YAML 1.1 itself would read 1e-4 as text and 010 as eight."""
    if isinstance(node, yaml.SequenceNode):
        return [numbers(item, name) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        raise MisreadError(node, f"{name} must hold numbers, not a mapping.")
    text = node.value.replace("\N{MINUS SIGN}", "-")
    try:
        # Indices may be written as 1.0, by programs that keep every number as a float.
        return int(text.partition(".")[0]) if _WHOLE.fullmatch(text) else float(text)
    except ValueError:
        raise MisreadError(
            node,
            f"{name} holds {node.value!r}, which is not a finite number. "
            "Write decimals with a point, and lists as [1.5, 2].",
        ) from None
