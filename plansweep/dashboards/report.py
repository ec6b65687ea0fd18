"""The report: one HTML file that needs nothing else, and the summary tables beside it."""

import base64
import json
import math
from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from typing import Any
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from plansweep.dashboards.blocks import ROWS_SHOWN, Block, Choice, Figure, TableBlock
from plansweep.dashboards.contents import sections, summary_tables
from plansweep.dashboards.exports import FORMATS
from plansweep.dashboards.markup import asset, block_html, folder_name, macros, scope, templates
from plansweep.dashboards.theme import TEMPLATE, colours, plot_config
from plansweep.sweeps.results.scores import Scores, open_scores
from plansweep.sweeps.results.snapshot import REPORT

TABLES = "tables"

# What all the sections may hold, so that with Plotly's 5 MB a report can be mailed.
_BYTES = 7e6
_MOST_OPTIONS = 60
# A menu with more options than this gives each of them this share of its room, until none is left.
_SHARES = 12
# A slow option is charged this much more, so that the room bounds the time too.
_SLOW_BYTES = 60_000


def write_report(
    out: str | PathLike[str],
    where: Mapping[str, Any] | None = None,
    pool: Collection[str] = (),
    config_dir: str | None = None,
) -> str:
    """Write the report and its tables into the folder, and return where the report is.

    The arguments are those of `Analysis`.
    """
    scores = open_scores(out, where, pool, config_dir)
    store, tables = scores.snapshot.store, summary_tables(scores)
    files = {REPORT: _page(scores, list(tables)).encode()}
    for name, build in tables.items():
        table = build()
        for extension, (_, write) in FORMATS.items():
            files[f"{TABLES}/{name}.{extension}"] = write(table).encode()
    store.publish(files)
    return store.storage.locate(REPORT)


def _page(scores: Scores, tables: list[str]) -> str:
    present = list(sections(scores))
    parts, room = {section.title: Markup() for section in present}, _BYTES
    # After the overview come the largest sections. They go last, to use what the others leave.
    for index, section in enumerate([present[0], *reversed(present[1:])]):
        share = room / (len(present) - index)
        parts[section.title], left = _render(section.blocks(scores), scores, share)
        room -= share - left
    plotly = None
    if any("<figure" in html for html in parts.values()):
        from plotly.offline import get_plotlyjs

        plotly = Markup(get_plotlyjs())
    palette = colours(scores.snapshot)
    return templates.get_template("report.html").render(
        name=folder_name(scores),
        banner=macros.banner(folder_name(scores), scores.snapshot.read_at),
        scope=scope(scores),
        sections=parts,
        solvers={entry.solver: palette[entry.solver] for entry in scores.entries},
        tables=[f"{TABLES}/{name}" for name in tables],
        template=_script_json(TEMPLATE),
        plotly=plotly,
        asset=asset,
    )


def _render(blocks: Iterable[Block], scores: Scores, room: float) -> tuple[Markup, float]:
    """Blocks as HTML, and the room that is left. Only menus give way when it runs short."""
    listed = list(blocks)
    parts = [None if isinstance(block, Choice) else _leaf(block, scores) for block in listed]
    room -= sum(len(part) for part in parts if part)
    for index, block in enumerate(listed):
        if isinstance(block, Choice):
            share = room / parts.count(None)
            parts[index], left = _menu(block, scores, share)
            room -= share - left
    return Markup("").join(filter(None, parts)), room


def _leaf(block: Block, scores: Scores) -> Markup:
    if isinstance(block, Figure):
        return macros.figure(block, _script_json(block.spec | {"config": plot_config(block.name)}))
    downloads = {}
    if isinstance(block, TableBlock) and len(block.rows) <= ROWS_SHOWN:
        for extension, (label, write) in FORMATS.items():
            text = quote(write(block), safe=" ,|{}[]\\$=:()")
            downloads[label] = f"{block.name}.{extension}", f"data:text/plain;charset=utf-8,{text}"
    return block_html(block, scores, downloads)


def _menu(choice: Choice, scores: Scores, room: float) -> tuple[Markup, float]:
    panels: dict[str, Markup] = {}
    least = room / _SHARES
    for index, option in enumerate(choice.options):
        if panels and (room <= 0 or index == _MOST_OPTIONS):
            break
        share = min(max(room / (len(choice.options) - index), least), room)
        panels[option], left = _render(choice.blocks(option), scores, share)
        room -= share - left + _SLOW_BYTES * choice.slow
    return macros.menu(choice, panels), room


def _script_json(value: Any) -> Markup:
    """JSON that cannot end the script element around it."""
    text = json.dumps(value, default=_array, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c"))


def _array(values: np.ndarray) -> Any:
    """A short array as a list, and a long one in Plotly's binary form."""
    if values.ndim == 1 and len(values) <= 4:
        return [value if math.isfinite(value) else None for value in values.tolist()]
    small = values.dtype.kind in "iu" and np.abs(values).max() < 2**15
    kind = "i2" if small else "f4" if values.dtype == np.float32 else "f8"
    data = base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()
    return {"dtype": kind, "bdata": data, "shape": ",".join(map(str, values.shape))}
