"""Blocks as HTML, for both views. Jinja escapes all text."""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from plansweep.dashboards.blocks import ROWS_SHOWN, Block, Table
from plansweep.dashboards.exports import as_text, is_text
from plansweep.dashboards.scores import Scores
from plansweep.dashboards.sections.leaderboards import pooling
from plansweep.dashboards.theme import colours

templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
macros: Any = templates.get_template("blocks.html").module


def asset(name: str) -> Markup:
    return Markup((resources.files(__package__) / "templates" / name).read_text("utf-8"))


def folder_name(scores: Scores) -> str:
    """Only the last part of its path or URI, since a report is passed on."""
    path = scores.folder.store.path
    return path.resolve().name if isinstance(path, Path) else Path(urlsplit(path).path or path).name


def scope(scores: Scores) -> list[str]:
    """What the user asked to leave out, or to pool."""
    filters = " ".join(f"{key}={','.join(values)}" for key, values in scores.filters.items())
    return [text for text in (filters and f"Only {filters}.", pooling(scores)) if text]


def block_html(block: Block, scores: Scores, downloads: Mapping[str, Any] = {}) -> Markup:
    """Any block but a figure or a menu, which each view draws in its own way."""
    if not isinstance(block, Table):
        return getattr(macros, type(block).__name__.lower())(block)
    listed = block.rows[:ROWS_SHOWN]
    columns, lines = as_text(block, listed)
    palette = colours(scores.folder)
    rows = []
    for row, line in zip(listed, lines, strict=True):
        solvers = row.get("_solvers", [])
        dots = {key: (s, palette[s]) for key, s in zip(("solver", "rival"), solvers, strict=False)}
        rows.append((json.dumps(solvers), dots, zip(columns, line, strict=True)))
    return macros.table(block, columns, rows, is_text, downloads)
