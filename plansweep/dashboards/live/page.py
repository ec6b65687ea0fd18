"""The dashboard's page: filters beside one section at a time."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import Any

import streamlit as st

from plansweep.dashboards.analysis import plotly_figure
from plansweep.dashboards.blocks import Block, Choice, Figure, Note, TableBlock
from plansweep.dashboards.contents import sections
from plansweep.dashboards.exports import FORMATS, markdown_text
from plansweep.dashboards.live.follower import Follower
from plansweep.dashboards.markup import asset, block_html, folder_name, macros, scope
from plansweep.dashboards.theme import plot_config
from plansweep.errors import InputError, StoreError
from plansweep.sweeps.results.entries import poolable
from plansweep.sweeps.results.filters import checked_filters, choices, parse_filters, scope_of
from plansweep.sweeps.results.scores import Scores
from plansweep.sweeps.results.snapshot import Snapshot, open_store

_POLL_SECONDS = 2
_PAGE_CSS = """
[data-testid=stMainBlockContainer] { padding: 2rem 2.5rem 3rem; }
[data-testid=stHeader] { background: none; pointer-events: none; }
[data-testid=stHeader] button { pointer-events: auto; }
[data-stale=true] { opacity: 1 !important; }
"""


@st.cache_resource(show_spinner="Reading the results")
def _follower(out: str, config_dir: str | None, filters: tuple[str, ...]) -> Follower:
    return Follower(open_store(out), config_dir, scope_of(parse_filters(filters)))


def show(out: str, config_dir: str = "", *filters: str) -> None:
    """`filters` are the command's. The sidebar starts with those that choose cells."""
    st.set_page_config("plansweep", layout="wide", initial_sidebar_state=250)
    st.html(f"<style>{asset('blocks.css')}{_PAGE_CSS}</style>")
    try:
        _show(_follower(out, config_dir or None, filters), parse_filters(filters))
    except (InputError, StoreError) as error:
        st.html(macros.note(Note(str(error), "failure")))


def _show(follower: Follower, where: dict[str, Any]) -> None:
    snapshot = follower.snapshot
    with st.sidebar:
        scores = _filtered(snapshot, where)
        following = st.toggle("Follow new results", value=True)
    present = {section.title: section for section in sections(scores, single_trials=True)}
    st.html(macros.banner(folder_name(scores), snapshot.read_at))
    title = st.segmented_control(
        "Section",
        list(present),
        default="Overview",
        required=True,
        key="section",
        label_visibility="collapsed",
    )
    # One container, so that the number of notes does not move all that follows.
    with st.container():
        for text in scope(scores):
            st.html(macros.note(Note(text, "warning")))
        section = present[title if title in present else "Overview"]
        _Painter(scores, section.title).paint(section.blocks(scores))
    if following:
        st.session_state["just_drawn"] = True
        _watch(follower, snapshot)


def _filtered(snapshot: Snapshot, where: dict[str, Any]) -> Scores:
    filters = checked_filters(snapshot.cells, where) if snapshot.cells else {}
    for key, values in choices(snapshot.cells).items():
        label = key.capitalize() if key in ("problem", "solver") else markdown_text(key)
        if chosen := st.multiselect(
            label, values, filters.pop(key, None), key=f"filter {key}", placeholder="All"
        ):
            filters[key] = chosen
    pool = []
    if keys := poolable(snapshot.cells):
        tip = "Average cells that differ only in these, within each seed."
        pool = st.multiselect("Pool over", keys, key="pool", placeholder="Nothing", help=tip)
    # A change of section or menu keeps the statistics that are already worked out.
    kept = st.session_state.get("scores")
    if kept is None or (kept.snapshot, kept.filters, kept.pool) != (snapshot, filters, pool):
        kept = st.session_state["scores"] = Scores(snapshot, filters, pool)
    return kept


@st.fragment(run_every=_POLL_SECONDS)
def _watch(follower: Follower, shown: Snapshot) -> None:
    # A click must not wait for the folder to be read, so only the timer's runs do that.
    if st.session_state.pop("just_drawn", False):
        return
    try:
        follower.refresh()
    except StoreError as error:
        st.html(macros.note(Note(str(error), "failure")))
    if follower.snapshot is not shown:
        st.rerun()


class _Painter:
    """Lays blocks out as the report does: menus share a row, and so do two narrow figures."""

    def __init__(self, scores: Scores, section: str) -> None:
        self._scores, self._section = scores, section
        self._uses: Counter[str] = Counter()
        self._menus: Any = None

    def _key(self, name: str) -> str:
        self._uses[name] += 1
        return f"{self._section} {name} {self._uses[name]}"

    def paint(self, blocks: Iterable[Block]) -> None:
        for narrow, run in groupby(blocks, lambda b: isinstance(b, Figure) and not b.spec["wide"]):
            alike: list[Any] = list(run)
            for first in range(0, len(alike), 2 if narrow else 1):
                if isinstance(block := alike[first], Choice):
                    self.paint(block.blocks(self._pick(block)))
                    continue
                self._menus = None
                if isinstance(block, Figure):
                    row = alike[first : first + 2] if narrow else [block]
                    for figure, column in zip(row, st.columns(len(row), gap="medium"), strict=True):
                        self._figure(figure, column.container(gap=None))
                else:
                    self._text(block)

    def _pick(self, choice: Choice) -> str:
        options = list(choice.options)
        if len(options) == 1:
            return options[0]
        self._menus = self._menus or st.container(horizontal=True)
        width = min(max(8 * max(map(len, options)) + 60, 140), 620)
        return self._menus.selectbox(choice.label, options, key=self._key(choice.name), width=width)

    def _figure(self, figure: Figure, place: Any) -> None:
        place.html(macros.title(figure.title))
        key, config = self._key(f"figure {figure.name}"), plot_config(figure.name)
        place.plotly_chart(plotly_figure(figure), theme=None, config=config, key=key)
        place.html(macros.caption(figure.caption))

    def _text(self, block: Block) -> None:
        place = st.container(gap=None)
        place.html(block_html(block, self._scores))
        if isinstance(block, TableBlock) and not block.folded:
            buttons = place.container(horizontal=True, horizontal_alignment="right")
            for extension, (label, write) in FORMATS.items():
                name = f"{block.name}.{extension}"
                buttons.download_button(
                    label,
                    partial(write, block),
                    name,
                    key=self._key(name),
                    on_click="ignore",
                    type="tertiary",
                )
