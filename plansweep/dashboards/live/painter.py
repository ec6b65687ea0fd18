"""Blocks on the dashboard: menus are Streamlit's, and all else is the report's own HTML."""

from collections import Counter
from collections.abc import Iterable
from importlib import resources
from itertools import groupby
from typing import Any

import streamlit as st
from streamlit.components import v1, v2

from plansweep.dashboards.blocks import Block, Choice, TableBlock
from plansweep.dashboards.downloads import FORMATS
from plansweep.dashboards.live.address import Address
from plansweep.dashboards.markup import asset, block_html
from plansweep.dashboards.theme import TEMPLATE
from plansweep.dashboards.trail import Trail

# A longer table downloads only as CSV, since each download is sent with the page.
_ROWS_FOR_READING = 2000


@st.cache_resource(show_spinner=False)
def _component() -> tuple[Any, str]:
    """What draws a stretch of blocks, and the address from which it loads Plotly."""
    files = v1.declare_component("plotly", path=str(resources.files("plotly") / "package_data"))
    script = f"{asset('figures.js')}\n{asset('dashboard.js')}"
    draw = v2.component("blocks", js=script, isolate_styles=False)
    return draw, f"component/{files.name}/plotly.min.js"


class Painter:
    """Paints one run's blocks. Menus in succession share a row."""

    def __init__(self, address: Address) -> None:
        self._address, self._stretches = address, 0
        self._uses: Counter[str] = Counter()
        self._menus: Any = None

    def paint(self, blocks: Iterable[Block], trail: Trail) -> None:
        for are_menus, run in groupby(blocks, lambda block: isinstance(block, Choice)):
            alike: list[Any] = list(run)
            if not are_menus:
                self._stretch([_html(trail.placed(block), trail) for block in alike])
                continue
            for choice in alike:
                option = self._pick(choice)
                self.paint(choice.blocks(option), trail.into(choice, option))

    def _pick(self, choice: Choice) -> str:
        options = list(choice.options)
        self._uses[choice.name] += 1
        key, option = self._address.pick(choice, self._uses[choice.name])
        if len(options) > 1:
            self._menus = self._menus or st.container(horizontal=True)
            width = min(max(8 * max(map(len, options)) + 60, 140), 620)
            bound = self._address.bound(key, option)
            self._menus.selectbox(
                choice.label, options, options.index(option), width=width, **bound
            )
        return option

    def _stretch(self, blocks: list[str]) -> None:
        self._menus, self._stretches = None, self._stretches + 1
        draw, plotly = _component()
        data = {"blocks": blocks, "template": TEMPLATE, "plotly": plotly}
        draw(key=f"stretch {self._stretches}", data=data)


def _html(block: Block, trail: Trail) -> str:
    long = isinstance(block, TableBlock) and len(block.rows) > _ROWS_FOR_READING
    return str(block_html(block, trail.scores, ["csv"] if long else FORMATS))
