"""What goes into a paper as it is: tables in LaTeX, and figures as PDF."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from plansweep.errors import InputError

# One column of a two-column paper, as at ICML, AAAI and ICAPS.
COLUMN_INCHES = 3.25
_LEAST_INCHES, _MOST_INCHES = 2, 20


def printer(width: float) -> Any:
    """A `figures.Printer` for this many inches. Only this imports Matplotlib, which is an extra."""
    if not _LEAST_INCHES <= width <= _MOST_INCHES:
        span = f"{_LEAST_INCHES} to {_MOST_INCHES} inches"
        raise InputError(f"A figure's width must be from {span}, not {width}.")
    if find_spec("matplotlib") is None:
        raise InputError(
            "Figures for print need Matplotlib. Install plansweep's extra `pdf`, or run "
            "`pip install matplotlib`."
        )
    return import_module(f"{__name__}.figures").Printer(width)
