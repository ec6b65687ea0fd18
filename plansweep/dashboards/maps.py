"""Figures on a problem's grid: terrain, hazards, policies, values and beliefs."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plansweep.dashboards import charts
from plansweep.dashboards.blocks import sentences
from plansweep.dashboards.charts import Spec
from plansweep.dashboards.theme import INK
from plansweep.platform.store import Row

_WALL, _HAZARD, _GOAL, _UNLIKE = "#475063", "#EE7733", "#117733", "#1E88E5"
_TERRAIN = [[0, "#ffffff"], [1, "#cdbf9f"]]
_BELIEF = [[0, "#ffffff"], [0.03, "#deebf7"], [0.15, "#b3d3ea"], [0.5, "#6baed6"], [1, "#2171b5"]]
_VALUE = [[0, "#ffffff"], [1, "#2b8cbe"]]
_NO_VALUE = [[0, "#b8bcc4"], [1, "#b8bcc4"]]
# A larger map is drawn from every few cells, since more could not be told apart.
_MOST_ACROSS = 80
# How many cells all the steps of a slider may hold.
_SLIDER_CELLS = 40_000
_PIXELS = 400


class Grid:
    """The map in a row of `problems` or `solutions`."""

    def __init__(self, row: Row) -> None:
        self._row = row
        x, y = row["map_x"].astype(int), row["map_y"].astype(int)
        self._stride = stride = math.ceil(max(np.ptp(x) + 1, np.ptp(y) + 1) / _MOST_ACROSS)
        self._kept = ((x - x.min()) % stride == 0) & ((y - y.min()) % stride == 0)
        self._xs, self._ys = (np.arange(a.min(), a.max() + 1, stride) for a in (x, y))
        self._x, self._y = x[self._kept], y[self._kept]
        self._state = row["map_state"][self._kept]
        self._cell_pixels = min(_PIXELS / max(len(self._xs), len(self._ys)), 44)

    @property
    def caveat(self) -> str:
        thinned = f"The map is large, so one cell in {self._stride} is drawn each way."
        return thinned if self._stride > 1 else ""

    def _image(self, by_cell: Any) -> NDArray[np.float32]:
        image = np.full((len(self._ys), len(self._xs)), np.nan, np.float32)
        image[np.searchsorted(self._ys, self._y), np.searchsorted(self._xs, self._x)] = by_cell
        return image

    def _heat(self, z: Any, title: str, colours: list[Any], **trace: Any) -> Spec:
        return charts.heat(z, title, x=self._xs, y=self._ys, colorscale=colours, **trace)

    def _marks(self, name: str, cells: NDArray[Any], size: float, **marker: Any) -> Spec:
        marker["size"] = max(size * self._cell_pixels, 3)
        trace = {"type": "scatter", "mode": "markers", "hoverinfo": "skip", "marker": marker}
        return trace | {"name": name, "x": self._x[cells], "y": self._y[cells]}

    def _ring(self, name: str, state: int | None, symbol: str, colour: str) -> list[Spec]:
        """Marks a state's cells, even those that thinning left out."""
        cells = self._row["map_state"] == state
        if not cells.any():
            return []
        marker: Spec = {"symbol": symbol, "color": colour, "line": {"width": 2.5, "color": colour}}
        marker["size"] = min(max(0.85 * self._cell_pixels, 9), 22)
        place = {"x": self._row["map_x"][cells], "y": self._row["map_y"][cells]}
        return [{"type": "scatter", "mode": "markers", "name": name, "marker": marker} | place]

    def _ends(self) -> list[Spec]:
        return [
            *self._ring("Start", self._row.get("start"), "circle-open", INK),
            *self._ring("Goal", self._row.get("goal"), "star", _GOAL),
            *self._ring("Crash", self._row.get("crash"), "x-thin", _HAZARD),
        ]

    def _arrows(self, policy: NDArray[Any], colour: str, among: Any = True) -> list[Spec]:
        acting = among & ~np.isin(
            self._state, [self._row.get(end, -1) for end in ("goal", "crash")]
        )
        traces = []
        for action, (dx, dy) in enumerate(self._row["map_moves"]):
            cells = acting & (policy[self._state] == action)
            if not cells.any():
                continue
            angle = math.degrees(math.atan2(dx, dy if self._row["map_y_up"] else -dy))
            symbol = "arrow" if dx or dy else "circle"
            look: Spec = {"symbol": symbol, "angle": angle, "color": colour}
            trace = self._marks("", cells, 0.5, **look)
            # An arrow is anchored by its tip, which moves forward to centre it in its cell.
            shift = np.float32(0.25 * self._stride / (math.hypot(dx, dy) or 1))
            place = {k: trace[k].astype(np.float32) + shift * d for k, d in (("x", dx), ("y", dy))}
            traces.append(trace | place | {"showlegend": False})
        return traces

    def _figure(self, traces: list[Spec], **layout: Any) -> Spec:
        half = self._stride / 2
        xs, ys = ([float(a[0] - half), float(a[-1] + half)] for a in (self._xs, self._ys))
        frame = {"showgrid": False, "constrain": "domain", "mirror": True, "tickformat": "d"}
        x = charts.whole_axis("", self._xs) | frame | {"range": xs}
        y = charts.whole_axis("", self._ys) | frame | {"scaleanchor": "x"}
        y["range"] = ys if self._row["map_y_up"] else ys[::-1]
        height = round(self._cell_pixels * len(self._ys)) + 80
        layout |= {"plot_bgcolor": _WALL, "legend": {"itemsizing": "constant"}}
        return charts.figure(traces, x, y, max(height, 200), **layout)

    def policy(self, policy: NDArray[Any], optimal: NDArray[Any]) -> Spec:
        """A policy's moves over terrain and hazards, in blue where it is not `optimal`."""
        terrain = self._row["map_terrain"]
        costs = np.zeros(len(self._x)) if terrain is None else terrain[self._kept]
        # The goal costs nothing, and would otherwise take up most of the scale.
        ordinary = costs[self._state != self._row.get("goal", -1)]
        low, high = (float(ordinary.min()), float(ordinary.max())) if len(ordinary) else (0, 0)
        scale = {"zmin": low, "zmax": high if high > low else low + 1, "showscale": high > low}
        traces = [self._heat(self._image(costs), "Cost of a step", _TERRAIN, **scale)]
        traces += self._hazards()
        same = (policy == optimal)[self._state]
        unlike = self._arrows(policy, _UNLIKE, ~same)
        return self._figure([*traces, *self._arrows(policy, INK, same), *unlike, *self._ends()])

    def route(self, trace: Spec, landmarks: Mapping[str, Sequence[Sequence[float]]]) -> Spec:
        """A trace of places over the free cells, with their hazards and any named (x, y) marked."""
        free = self._image(np.zeros(len(self._x)))
        traces = [self._heat(free, "", _TERRAIN, zmin=0, zmax=1, showscale=False, hoverinfo="skip")]
        traces += self._hazards()
        for (name, places), colour in zip(landmarks.items(), cycle([_HAZARD, _GOAL, _UNLIKE])):
            marks = self._marks(name, self._x < 0, 0.8, symbol="square", color=colour, opacity=0.5)
            x, y = np.reshape(places, (-1, 2)).T
            traces.append(marks | {"x": x, "y": y, "name": charts.plain(name)})
        return self._figure([*traces, *self._ends(), trace], showlegend=True)

    def _hazards(self) -> list[Spec]:
        hazard = self._row["map_hazard"]
        if hazard is None or not hazard[self._kept].any():
            return []
        look: Spec = {"symbol": "square", "color": _HAZARD, "opacity": 0.45}
        return [
            self._marks(f"Hazard (up to {hazard.max():.0%})", hazard[self._kept] > 0, 0.95, **look)
        ]

    def values(self, values: NDArray[Any]) -> Spec:
        """The scale starts above the lowest twentieth, where a crash would flatten all the rest."""
        by_cell = values[self._state]
        known = np.isfinite(by_cell)
        low, high = np.quantile(by_cell[known], [0.05, 1]).tolist() if known.any() else (0, 0)
        scale = {"zmin": low, "zmax": high} if low < high else {}
        traces = [
            self._heat(self._image(np.where(known, by_cell, np.nan)), "Value", _VALUE, **scale)
        ]
        if not known.all():
            blank = self._image(np.where(known, np.nan, 0))
            traces.append(self._heat(blank, "", _NO_VALUE, showscale=False) | {"hoverinfo": "skip"})
        return self._figure(traces)

    def _likeliest(self, belief: NDArray[Any]) -> NDArray[np.float64]:
        """The largest probability in each square, since thinning could lose all that there is."""
        rows = (self._row["map_y"].astype(int) - self._ys[0]) // self._stride
        columns = (self._row["map_x"].astype(int) - self._xs[0]) // self._stride
        image = np.full((len(self._ys), len(self._xs)), np.nan)
        np.fmax.at(image, (rows, columns), belief[self._row["map_state"]])
        return image

    def beliefs(self, beliefs: NDArray[Any], states: Sequence[int]) -> tuple[Spec, str]:
        """A heat map with a slider over the steps, and what it leaves out."""
        every = math.ceil(len(beliefs) * len(self._xs) * len(self._ys) / _SLIDER_CELLS)
        frames = []
        for step in range(0, len(beliefs), every):
            image = self._likeliest(beliefs[step])
            top = float(np.nanmax(image))
            cells = self._row["map_state"] == states[step]
            x, y = (self._row[name][cells].tolist() for name in ("map_x", "map_y"))
            rounded = image.round(3 - math.floor(math.log10(top or 1)))
            z = np.where(np.isnan(image), np.array(None), rounded).tolist()
            change = {"z": [z, None], "x": [self._xs.tolist(), x], "y": [self._ys.tolist(), y]}
            change["zmax"] = [top, None]
            frames.append({"label": str(step), "method": "restyle", "args": [change, [0, 1]]})
        first = self._likeliest(beliefs[0])
        scale = {"zmin": 0, "zmax": float(np.nanmax(first))}
        heat = self._heat(first.astype(np.float32), "Belief", _BELIEF, rate=True, **scale)
        truth = self._ring("True state", states[0], "circle-open", _HAZARD)
        goal = self._ring("Goal", self._row["goal"], "star", _GOAL)
        slider = {"steps": frames, "currentvalue": {"prefix": "Step "}, "pad": {"t": 30}}
        thinned = f"The slider has one step in {every}." if every > 1 else ""
        spec = self._figure([heat, *truth, *goal], sliders=[slider], showlegend=True)
        merged = f"A square shows the likeliest of {self._stride} × {self._stride} cells."
        scaled = "Each step's colours run up to its likeliest cell."
        return spec, sentences(scaled, thinned, merged * (self._stride > 1))


def has_map(row: Row) -> bool:
    return row["map_x"] is not None
