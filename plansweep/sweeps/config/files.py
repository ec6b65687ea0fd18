"""Look at a config's file before Hydra expands it, which nested anchors can make endless."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from plansweep.errors import InputError

MAX_VALUES = 100_000


def read_config(path: Path) -> str:
    """The text of a config, if its anchors do not repeat more values than the limit."""
    text = path.read_text(encoding="utf-8-sig")

    @cache
    def size(node: Any) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        pairs = isinstance(node, yaml.MappingNode)
        return 1 + sum(size(item[1] if pairs else item) for item in node.value)

    try:
        tree = yaml.compose(text, yaml.CSafeLoader) if "*" in text else None
        endless = tree is not None and size(tree) > max(MAX_VALUES, len(text))
    except RecursionError:
        endless = True
    if endless:
        raise InputError(f"{path} has YAML anchors that expand to over {MAX_VALUES:,} values.")
    return text
