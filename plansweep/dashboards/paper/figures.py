"""A page's figure on paper: Matplotlib draws the same Plotly data, at its final size."""

import io
import textwrap
import warnings
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as PaperFigure

from plansweep.dashboards.blocks import Figure
from plansweep.dashboards.charts import Spec
from plansweep.dashboards.paper.axes import PaperAxis, unescaped
from plansweep.dashboards.paper.traces import TraceDrawer, is_map

_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.labelsize": 7.5,
    "figure.titlesize": 8,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ec",
    "grid.linewidth": 0.4,
    **{f"{axis}tick.major.{key}": v for axis in "xy" for key, v in (("size", 2.5), ("width", 0.5))},
    **{f"{axis}tick.minor.{key}": v for axis in "xy" for key, v in (("size", 1.5), ("width", 0.4))},
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 2.4,
    "text.parse_math": False,
}
# Publishers refuse Type 3 fonts, which are Matplotlib's default.
_SAVING: dict[Any, Any] = {"pdf.fonttype": 42}
# In inches: a character of the small type at its widest, a line of it, and a legend's sample.
_CHARACTER, _LINE, _SAMPLE = 0.06, 0.125, 0.37


class Printer:
    """Draws figures `width` inches wide, with type of 7 points or more."""

    def __init__(self, width: float) -> None:
        self._width = width

    def pdf(self, figure: Figure) -> bytes:
        """The same figure always gives the same bytes. Its caption is the file's subject."""
        file, about = io.BytesIO(), figure.origin.full_caption(figure)
        metadata = {"Title": figure.title, "Subject": about, "CreationDate": None}
        with matplotlib.style.context(["default", _STYLE, _SAVING]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.draw(figure).savefig(file, format="pdf", metadata=metadata)
        return file.getvalue()

    def draw(self, figure: Figure) -> PaperFigure:
        with matplotlib.style.context(["default", _STYLE]):
            return self._draw(figure)

    def _draw(self, figure: Figure) -> PaperFigure:
        layout, traces = figure.spec["layout"], figure.spec["data"]
        page = PaperFigure(layout="constrained")
        FigureCanvasAgg(page)
        x = PaperAxis("x", layout["xaxis"], traces)
        # A second axis is stacked above the first.
        ys = {
            n: PaperAxis("y", layout[f"yaxis{n[1:]}"], traces)
            for n in ("y2", "y")
            if f"yaxis{n[1:]}" in layout
        }
        panels = page.subplots(len(ys), sharex=True, squeeze=False)[:, 0]
        keys: list[tuple[Any, str]] = []
        for (name, y), axes in zip(ys.items(), panels, strict=True):
            own = [trace for trace in traces if trace.get("yaxis", "y") == name]
            keys += TraceDrawer(axes, x, y, layout, self._width).draw(own)
        # The labels of rows may take up two fifths of the width.
        rows = ys["y"].wrap_labels(int(0.4 * self._width / _CHARACTER))
        left = 0.4 * self._width if rows else 0.5
        height = self._plot_height(layout, x, ys["y"], rows) * (1.25 if len(ys) > 1 else 1)
        for y, axes in zip(ys.values(), panels, strict=True):
            x.set_up(axes, self._width - left, titled=axes is panels[-1])
            y.set_up(axes, height / len(ys))
            _frame(axes, layout)
        title = ": ".join(filter(None, [figure.title, figure.origin.subject(figure.title)]))
        title += ", step 0" * ("sliders" in layout)
        lines = textwrap.wrap(title, int(self._width / (1.05 * _CHARACTER)), max_lines=3)
        page.suptitle("\n".join(lines), x=0.01, ha="left")
        below = self._legend(page, keys if layout.get("showlegend", True) else [])
        page.set_size_inches(self._width, height + x.room + 1.1 * _LINE * len(lines) + below)
        return page

    def _plot_height(self, layout: Spec, x: PaperAxis, y: PaperAxis, rows: int) -> float:
        if is_map(layout):
            return (self._width - 0.9) * min(max(y.span / x.span, 0.4), 1.5)
        return max(0.08 * len(y.categories) + _LINE * rows, 0.5) if rows else 0.9 * self._width**0.5

    def _legend(self, page: PaperFigure, keys: list[tuple[Any, str]]) -> float:
        """Put it under the axes, in as many columns as fit, and return its height."""
        if not keys:
            return 0
        most = int((self._width - _SAMPLE) / _CHARACTER)
        labels = [textwrap.wrap(unescaped(label), most) or [""] for _, label in keys]
        widest = max(len(line) for label in labels for line in label) * _CHARACTER + _SAMPLE
        columns = min(max(int(self._width / widest), 1), len(keys))
        texts = ["\n".join(label) for label in labels]
        handles = [handle for handle, _ in keys]
        legend = page.legend(handles, texts, loc="outside lower center", ncols=columns)
        for sample in legend.get_lines():
            sample.set_markersize(min(sample.get_markersize(), 6))
        return 0.05 + _LINE * -(-sum(map(len, labels)) // columns)


def _frame(axes: Axes, layout: Spec) -> None:
    if "scaleanchor" in layout["yaxis"]:
        axes.set_aspect("equal", "box" if is_map(layout) else "datalim")
    axes.set_facecolor(layout.get("plot_bgcolor", "white"))
