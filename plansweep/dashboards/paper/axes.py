"""A Plotly axis in Matplotlib: its scale, its categories, its ticks and its title."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import NDArray

from plansweep.dashboards.charts import Spec

# In inches: a character of an axis's title, and the room that one numbered tick needs.
_CHARACTER, _TICK = 0.058, {"x": 0.55, "y": 0.3}
_PREFIXES = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]


def unescaped(text: object) -> str:
    """The text that Plotly would show."""
    return html.unescape(str(text))


def _tick_text(value: float, scale: float, percent: bool) -> str:
    """A short form of a round number, such as 20k or 5%, among others as large as `scale`."""
    if percent:
        return f"{100 * value:z,.8g}%".replace("-", "\N{MINUS SIGN}")
    size, prefix = next((p for p in _PREFIXES if 1e15 > scale >= max(p[0], 1e4) and value), (1, ""))
    return f"{value / size:z,.8g}{prefix}".replace("-", "\N{MINUS SIGN}")


def set_ticks(axis: Any, spec: Spec, inches: float) -> None:
    """Place and word the ticks of an axis, or of a colour bar, that is this long."""
    most = max(int(inches / _TICK[axis.axis_name]), 2)
    if "ticktext" in spec:
        _name_ticks(axis, spec["tickvals"], list(map(unescaped, spec["ticktext"])), inches)
        return
    if spec.get("type") == "log":
        decades = np.ptp(np.log10(axis.get_view_interval()))
        steps = (1, 2, 5) if 3 * decades <= most + 1 or decades < 2 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most + 2))
        if decades < 0.7:
            axis.set_major_locator(ticker.MaxNLocator(most - 1))
        axis.set_minor_formatter(ticker.NullFormatter())
    else:
        whole = spec.get("dtick") == 1 or spec.get("tickformat") == "d"
        axis.set_major_locator(ticker.MaxNLocator(most + 1, steps=[1, 2, 5, 10], integer=whole))
    percent = spec.get("tickformat", "").endswith("%")
    largest = np.abs(axis.get_view_interval()).max() * (spec.get("type") != "log")
    # The tick that stands for zero carries a rounding error.
    axis.set_major_formatter(
        lambda at, _: _tick_text(at * (abs(at) > 1e-12 * largest), largest or at, percent)
    )


def _name_ticks(axis: Any, places: Sequence[float], names: Sequence[str], inches: float) -> None:
    """Names that would collide are slanted, and if that is not enough, some are left out."""
    every = math.ceil(len(names) * 0.11 / inches) or 1
    longest = max(map(len, names), default=0)
    slanted = axis.axis_name == "x" and longest * len(names) * _CHARACTER > 0.9 * inches
    look = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(list(places)[::every], names[::every], **look)
    axis.set_minor_locator(ticker.NullLocator())


class PaperAxis:
    """One axis, `x` or `y`. Categories lie at 0, 1, 2 and on, in the order of their first use."""

    def __init__(self, name: str, spec: Spec, traces: Sequence[Spec]) -> None:
        self._name, self._spec = name, spec
        values = (v for t in traces if spec.get("type") == "category" for v in t.get(name, ()))
        named = dict.fromkeys(value for value in values if value is not None)
        self.categories = {value: place for place, value in enumerate(named)}
        self._labels = [unescaped(value) for value in named]
        self._title = unescaped(spec.get("title", {}).get("text", ""))

    @property
    def span(self) -> float:
        return float(np.ptp(self._spec["range"]))

    @property
    def room(self) -> float:
        """The inches that a horizontal axis takes, with its ticks and its title."""
        return 0.4 + 0.13 * self._title.count("\n") + 0.1 * bool(self._title)

    def places(self, values: Any) -> NDArray[np.float64]:
        if self.categories:
            values = [self.categories.get(value) for value in values]
        return np.array(values, float)

    def wrap_labels(self, characters: int) -> int:
        """If this axis names rows, wrap their names, and return how many lines the rows need."""
        if self._spec.get("autorange") != "reversed" or not self.categories:
            return 0
        if not self._spec.get("showticklabels", True):
            return min(len(self._labels), 12)
        wrapped = [textwrap.wrap(label, characters) for label in self._labels]
        self._labels = ["\n".join(lines) for lines in wrapped]
        return len(wrapped) * max(*map(len, wrapped), 1)

    def set_up(self, axes: Axes, inches: float, titled: bool = True) -> None:
        """Call it once the traces are drawn. `inches` is about how long the axis will be."""
        spec, axis = self._spec, getattr(axes, f"{self._name}axis")
        log, limits = spec.get("type") == "log", spec.get("range")
        if log:
            axes.set(**{f"{self._name}scale": "log"})
            limits = limits and [10.0**end for end in limits]
        if self.categories:
            limits = [-0.5, len(self.categories) - 0.5]
        elif spec.get("rangemode") == "tozero" and not limits:
            low, high = axis.get_data_interval()
            limits = [min(low, 0), max(high, 0) * 1.04 or 1] if math.isfinite(high) else None
        if limits:
            order = -1 if spec.get("autorange") == "reversed" else 1
            axes.set(**{f"{self._name}lim": limits[::order]})
        if not spec.get("showticklabels", True):
            axis.set_ticks([])
        elif self.categories:
            _name_ticks(axis, range(len(self._labels)), self._labels, inches)
        else:
            axes.autoscale_view()
            set_ticks(axis, spec, inches)
        axis.grid(spec.get("showgrid", True))
        self._title = textwrap.fill(self._title, max(int((inches + 0.2) / _CHARACTER), 16))
        axis.set_label_text(self._title * titled)
