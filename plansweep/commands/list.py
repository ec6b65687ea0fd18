"""`plansweep list`: every config, what it is for, and its parameters."""

import itertools
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import yaml

from plansweep.errors import InputError
from plansweep.sweeps.config.files import read_config
from plansweep.sweeps.config.folders import config_folders
from plansweep.sweeps.terminal import show_table

_GROUPS = ("problem", "solver", "study", "cluster")
_HIDDEN = ("_target_", "kind", "defaults", "grids")


def main(options: Namespace) -> bool:
    folders = config_folders(options.config_dir)
    for group in _GROUPS:
        paths = [path for folder in folders for path in sorted((folder / group).glob("*.yaml"))]
        if paths:
            show_table(f"{group}=", ["name", "what it is", "defaults"], _describe(paths))
    return True


def _describe(paths: list[Path]) -> Iterator[list[str]]:
    """A config's description is the comment that opens its file."""
    for path in paths:
        try:
            text = read_config(path)
            values = dict(yaml.load(text, yaml.CBaseLoader) or {})
        except (yaml.YAMLError, ValueError, TypeError) as error:
            raise InputError(f"{path} is not a config: {' '.join(str(error).split())}") from None
        comments = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines())
        summary = " ".join(line.lstrip("# ") for line in comments if "@package" not in line)
        defaults = " ".join(f"{key}={value}" for key, value in values.items() if key not in _HIDDEN)
        yield [path.stem, summary, defaults.replace("'", "").replace(", ", ",")]
