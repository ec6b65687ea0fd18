"""Plotly's traces in Matplotlib: lines, bands, markers, bars and heat maps, all as vectors."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.path import Path
from numpy.typing import NDArray

from plansweep.dashboards.charts import Spec
from plansweep.dashboards.exports import number
from plansweep.dashboards.paper.axes import PaperAxis, set_ticks, unescaped
from plansweep.dashboards.theme import INK

# Points on paper for each pixel on the page, and the pixels that a map is wide there.
_SCALE, _MAP_PIXELS = 0.5, 400
_DASHES = {
    "dash": (0, (4, 2)),
    "dot": (0, (1, 1.5)),
    "dashdot": (0, (4, 1.5, 1, 1.5)),
    "longdash": (0, (8, 2)),
    "longdashdot": (0, (8, 1.5, 1, 1.5)),
}
_SYMBOLS = {
    "circle": "o",
    "square": "s",
    "diamond": "D",
    "triangle-up": "^",
    "triangle-down": "v",
    "cross": "P",
    "x": "X",
    "star": "*",
    "x-thin": "x",
}
# As in Plotly, an arrow is anchored by its tip.
_ARROW = Path([(0, 0), (-0.5, -1), (0.5, -1), (0, 0)], closed=True)
_LABELLED_ACROSS = 8


def _colour(text: str) -> Any:
    if not text.startswith("rgba"):
        return text
    *channels, opacity = map(float, text[5:-1].split(","))
    return (*(channel / 255 for channel in channels), opacity)


def _pen(line: Spec) -> Spec:
    look = {"color": _colour(line.get("color", INK)), "linewidth": _SCALE * line.get("width", 2)}
    return look | {"linestyle": _DASHES.get(line.get("dash", ""), "-")}


def is_map(layout: Spec) -> bool:
    """Whether a figure is of square cells that fill its axes."""
    return {"scaleanchor", "range"} <= layout["yaxis"].keys()


class TraceDrawer:
    """Draws on one pair of axes, of a figure that is `width` inches wide."""

    def __init__(self, axes: Axes, x: PaperAxis, y: PaperAxis, layout: Spec, width: float) -> None:
        self._axes, self._x, self._y, self._layout, self._width = axes, x, y, layout, width
        self._last_line: NDArray[Any] = np.empty(0)
        self._stacked: dict[float, float] = defaultdict(float)
        self._groups: list[str] = []
        # On a map, markers are as large as its cells, whatever size those come out at.
        self._marker_scale = 72 * (width - 1) / _MAP_PIXELS if is_map(layout) else _SCALE

    def draw(self, traces: Sequence[Spec]) -> list[tuple[Any, str]]:
        """Returns the legend's entries, each a sample and its text."""
        self._groups = list(dict.fromkeys(t["offsetgroup"] for t in traces if "offsetgroup" in t))
        drawers = {"scatter": self._scatter, "bar": self._bars, "heatmap": self._heat_map}
        keys = []
        for trace in traces:
            sample = drawers[trace["type"]](trace)
            if sample and trace.get("name") and trace.get("showlegend", len(traces) > 1):
                keys.append((trace.get("legendrank", 1000), sample, trace["name"]))
        for shape in self._layout.get("shapes", ()):
            line = self._axes.axvline(shape["x0"], **_pen(shape["line"]))
            keys += [(3000, line, shape["name"])] * shape["showlegend"]
        return [(sample, name) for _, sample, name in sorted(keys, key=lambda key: key[0])]

    def _scatter(self, trace: Spec) -> Any:
        x, y = self._x.places(trace["x"]), self._y.places(trace["y"])
        if "offsetgroup" in trace:
            order = self._groups.index(trace["offsetgroup"]) - (len(self._groups) - 1) / 2
            y += 0.7 * order / len(self._groups)
        line, mode = trace.get("line", {}), trace.get("mode", "lines")
        stepped = line.get("shape") == "hv"
        below, self._last_line = self._last_line, y
        if trace.get("fill") == "tonexty":
            fill: Spec = {"color": _colour(trace["fillcolor"]), "step": "post" if stepped else None}
            self._axes.fill_between(x, below, y, linewidth=0, **fill)
        if line.get("width") == 0:
            return None
        for key in ("x", "y"):
            if "array" in (errors := trace.get(f"error_{key}", {})):
                spans: Spec = {f"{key}err": np.abs([errors["arrayminus"], errors["array"]])}
                bar: Spec = {"elinewidth": 0.6, "capsize": 1.3, "capthick": 0.6}
                self._axes.errorbar(x, y, fmt="none", ecolor=errors["color"], **spans, **bar)
        look: Spec = _pen(line) | ({} if "lines" in mode else {"linestyle": "none"})
        if "markers" in mode:
            look |= self._marker(trace.get("marker", {}), look["color"], len(x))
        return self._axes.plot(x, y, drawstyle="steps-post" if stepped else "default", **look)[0]

    def _marker(self, marker: Spec, default: Any, count: int) -> Spec:
        symbol, colour = marker.get("symbol", "circle"), _colour(marker.get("color", default))
        outlined = symbol.endswith(("-open", "-thin"))
        shape: Any = _SYMBOLS.get(symbol.removesuffix("-open"), "o")
        size = self._marker_scale * marker.get("size", 7) * {"D": 0.85, "*": 1.4}.get(shape, 1)
        if symbol == "arrow":
            shape, size = MarkerStyle(_ARROW).rotated(deg=-marker["angle"]), 2 * size
        return {
            "marker": shape,
            "markersize": size,
            "markerfacecolor": "none" if outlined else colour,
            "markeredgecolor": colour,
            "markeredgewidth": 0.9 * outlined,
            "markevery": max(count // marker.get("maxdisplayed", count or 1), 1),
            "alpha": marker.get("opacity"),
        }

    def _bars(self, trace: Spec) -> Any:
        x, y = self._x.places(trace["x"]), self._y.places(trace["y"])
        lying = trace.get("orientation") == "h"
        places, sizes = (y, x) if lying else (x, y)
        bases, marker = trace.get("base", 0), trace["marker"]
        known = np.isfinite(places) & np.isfinite(sizes)
        if self._layout.get("barmode") == "stack":
            bases = np.array([self._stacked[place] for place in places[known]])
            self._stacked |= dict(zip(places[known], bases + sizes[known], strict=True))
        edge = {"edgecolor": "white", "linewidth": _SCALE * marker.get("line", {}).get("width", 0)}
        draw: Any = self._axes.barh if lying else self._axes.bar
        if known.any():
            draw(places[known], sizes[known], 0.68, bases, color=marker["color"], **edge)
        return Patch(color=marker["color"], linewidth=0)

    def _heat_map(self, trace: Spec) -> None:
        z, scale, bar = np.array(trace["z"], float), trace["colorscale"], trace["colorbar"]
        x, y = self._x.places(trace["x"]), self._y.places(trace["y"])
        colours = (
            scale.lower()
            if isinstance(scale, str)
            else LinearSegmentedColormap.from_list("", scale)
        )
        limits: Spec = {"vmin": trace.get("zmin"), "vmax": trace.get("zmax")}
        # An edge in its own colour closes the seams that viewers leave between squares.
        look: Spec = {"cmap": colours, "edgecolors": "face", "linewidth": 0.4}
        mesh: Any = self._axes.pcolormesh(
            _edges(x), _edges(y), np.ma.masked_invalid(z), **look, **limits
        )
        if trace.get("showscale", True):
            drawn: Any = self._axes.figure.colorbar(mesh, ax=self._axes, aspect=25, pad=0.02)
            drawn.solids.set(rasterized=False, edgecolor="face", linewidth=0.2)
            drawn.outline.set_visible(False)
            drawn.set_label(textwrap.fill(unescaped(bar["title"]["text"]), 30))
            set_ticks(drawn.ax.yaxis, bar, 0.45 * self._width)
        if "texttemplate" in trace and len(x) <= _LABELLED_ACROSS * self._width / 4:
            for row, column in np.argwhere(np.isfinite(z)):
                value = float(z[row, column])
                text = f"{value:.1%}" if "%}" in trace["texttemplate"] else number(value, 3)
                ink = "white" if mesh.norm(value) < 0.55 else "black"
                self._axes.text(x[column], y[row], text, color=ink, ha="center", va="center")


def _edges(centres: NDArray[Any]) -> NDArray[Any]:
    """The edges of evenly spaced squares."""
    step = centres[1] - centres[0] if len(centres) > 1 else 1
    return np.append(centres - step / 2, centres[-1] + step / 2)
