"""Blocks as HTML, for both views. Jinja escapes all text."""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from plansweep.dashboards.blocks import ROWS_SHOWN, Block, TableBlock, counted
from plansweep.dashboards.exports import as_text, is_text
from plansweep.dashboards.sections.leaderboards import listed, pooling
from plansweep.dashboards.theme import colours
from plansweep.sweeps.results.scores import Scores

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
    path = scores.snapshot.store.path
    return path.resolve().name if isinstance(path, Path) else Path(urlsplit(path).path or path).name


def scope(scores: Scores) -> list[str]:
    """What is left out, or pooled."""
    snapshot = scores.snapshot
    filters = [f"{key}={','.join(values)}" for key, values in scores.filters.items()]
    if (seeds := snapshot.scope.seeds) is not None:
        spans = (f"{r[0]} to {r[-1]}" if len(r) > 1 else str(r[0]) for r in seeds.ranges)
        filters.append(f"seeds {listed(list(spans))}")
    filters += ["superseded cells"] * bool(snapshot.scope.superseded)
    older = (
        f"Left out: {counted(snapshot.left_out, 'older row')}, superseded by a change of code, "
        "model or input. To see them, add superseded=any to the command."
    )
    texts = filters and f"Only {' '.join(filters)}.", pooling(scores), snapshot.left_out and older
    return [text for text in texts if isinstance(text, str) and text]


def block_html(block: Block, scores: Scores, downloads: Mapping[str, Any] = {}) -> Markup:
    """Any block but a figure or a menu, which each view draws in its own way."""
    if not isinstance(block, TableBlock):
        return getattr(macros, type(block).__name__.lower())(block)
    shown = block.rows[:ROWS_SHOWN]
    columns, lines = as_text(block, shown)
    palette = colours(scores.snapshot)
    rows = []
    for row, line in zip(shown, lines, strict=True):
        solvers = row.get("_solvers", [])
        dots = {key: (s, palette[s]) for key, s in zip(("solver", "rival"), solvers, strict=False)}
        rows.append((json.dumps(solvers), dots, zip(columns, line, strict=True)))
    return macros.table(block, columns, rows, is_text, downloads)
