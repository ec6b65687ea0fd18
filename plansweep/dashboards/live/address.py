"""What a visitor has chosen, kept in the page's address so that reload, Back and links work."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import streamlit as st

from plansweep.dashboards.blocks import Choice
from plansweep.dashboards.trail import entries_in

SECTION, POOL, FOLLOW = "section", "pool", "follow"
# A menu's key is its name after this. A filter's is its own, as in a command.
_MENU = "show."
# The id of the cell or the trial on show, which finds it again when new results change its label.
_ANCHOR = "at"


class Address:
    """One visitor's choices: lists of text by key. Widgets only show these, and change them."""

    def __init__(self) -> None:
        self.values: dict[str, list[str]] = {}
        self._in_browser: dict[str, list[str]] = {}
        self._changes: dict[str, list[str]] = {}
        self._widgets: dict[str, int] = defaultdict(int)
        # For each menu, the options that it has shown, the latest last.
        self._shown: dict[str, dict[str, None]] = defaultdict(dict)
        self._anchor = ""

    def is_stale(self) -> bool:
        """Whether the browser has asked for this run from another address than the last."""
        return _query() != self._in_browser

    def read(self) -> None:
        """Take in where the browser has gone, and what widgets have changed."""
        if self.is_stale():
            self.values, self._in_browser = _query(), _query()
        if SECTION in self._changes:
            others = (k for k in self.values if k.startswith(_MENU) and k != f"{_MENU}problem")
            for key in list(others):
                del self.values[key]
        self.values |= self._changes
        self._changes, self._anchor = {}, self.one(_ANCHOR)

    def write(self) -> None:
        """Once a run, so that one click is one step of the browser's history."""
        if self.values != self._in_browser:
            st.query_params.from_dict(self.values)
            self._in_browser = dict(self.values)

    def one(self, key: str) -> str:
        return self.values.get(key, [""])[-1]

    def many(self, key: str, default: Sequence[str] = ()) -> list[str]:
        """An empty value stands for none, where a missing key stands for the default."""
        return list(dict.fromkeys(filter(None, self.values.get(key, default))))

    def bound(self, key: str, value: Any) -> dict[str, Any]:
        """The arguments that tie a widget, which starts at `value`, to a key.

        A widget that shows anything else, as after Back, gives way to a new one. To set its value
        instead would race with the browser, whose next message could still hold the old.
        """
        if st.session_state.get(self._widget(key), value) != value:
            self._widgets[key] += 1
        widget = self._widget(key)

        def changed() -> None:
            new = st.session_state[widget]
            texts = new if isinstance(new, list) else [{True: "yes", False: "no"}.get(new, new)]
            self._changes[key] = texts or [""]

        return {"key": widget, "on_change": changed}

    def _widget(self, key: str) -> str:
        return f"{key} {self._widgets[key]}"

    def pick(self, choice: Choice, use: int) -> tuple[str, str]:
        """A menu's key, and its option: the one in the address, or else the nearest to it.

        `use` counts the menus of this name on the page, from 1.
        """
        key = f"{_MENU}{choice.name}{f'.{use}' * (use > 1)}"
        shown = self._shown[key]
        if (option := self.one(key)) not in choice.options:
            # The anchor may have been set for a problem alone, and then it chooses no solver.
            candidates = choice.options if option or choice.name != "solver" else {}
            anchored = (name for name, own in candidates.items() if self._leads_to(own))
            earlier = (name for name in reversed(shown) if name in choice.options)
            option = next(anchored, None) or next(earlier, None) or next(iter(choice.options))
        shown.pop(option, None)
        shown[option] = None
        if len(choice.options) > 1 or choice.name in ("problem", "solver", "seed"):
            self.values[key] = [option]
        own = choice.options[option]
        if choice.name == "seed":
            self.values[_ANCHOR] = [own]
        elif choice.name != "suite" and entries_in(own) and not self._leads_to(own):
            self._anchor = entries_in(own)[0].cells[0].id
            self.values[_ANCHOR] = [self._anchor]
        return key, option

    def _leads_to(self, option: Any) -> bool:
        """Whether an option is the anchored trial, or holds its cell."""
        cell_id = self._anchor.partition("-")[0]
        cells = (cell.id for entry in entries_in(option) for cell in entry.cells)
        return option == self._anchor if isinstance(option, str) else cell_id in cells


def _query() -> dict[str, list[str]]:
    return {key: st.query_params.get_all(key) for key in st.query_params}
