"""Tables as text for a reader, and as CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from plansweep.dashboards.blocks import Column, TableBlock
from plansweep.sweeps.results.stats import Interval

_INTERVALS = ("mean", "interval", "rate")
_SMALLEST_P = 1e-4
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "×": r"$\times$",
    }
)


def number(value: float, digits: int = 4) -> str:
    """A number with about `digits` significant digits, and all of those before the point."""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def decimals_for(half: float) -> int:
    """The decimal places that show two digits of an uncertainty."""
    return min(max(1 - math.floor(math.log10(half)), 0), 6) if 1e-6 < half < math.inf else 1


def shown(value: Any, style: str) -> str:
    """A table's value as a reader sees it. An interval sets the digits of its estimate."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Interval):
        return _interval(value, style)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if style == "p":
        return f"< {_SMALLEST_P:g}" if value < _SMALLEST_P else f"{value:.2g}"
    return number(value, 12 if style == "precise" else 4)


def _interval(value: Interval, style: str) -> str:
    estimate, low, high = value
    half = (high - low) / 2
    if math.isnan(estimate):
        return "NaN"
    if style == "rate":
        if math.isnan(half):
            return shown(100 * estimate, "number") + "%" * math.isfinite(estimate)
        places = max(decimals_for(100 * half) - 1, 1)
        return f"{estimate:.{places}%} [{100 * low:.{places}f}, {100 * high:.{places}f}]"
    if not math.isfinite(half):
        return shown(estimate, "number")
    if half <= 1e-12 * abs(estimate):
        middle, ends, width = number(estimate), [number(estimate)] * 2, "0"
    else:
        form = f"z,.{decimals_for(half)}f" if half >= 1e-5 else ".8g"
        middle, width, *ends = (format(part, form) for part in (estimate, half, low, high))
    return f"{middle} ± {width}" if style == "mean" else f"{middle} [{ends[0]}, {ends[1]}]"


def is_text(column: Column) -> bool:
    return column.style in ("text", "code")


def as_text(
    table: TableBlock, rows: Iterable[Mapping[str, Any]]
) -> tuple[list[Column], list[list[str]]]:
    """These rows of a table as a reader sees them, less the columns that are empty."""
    lines = [[shown(row.get(c.key), c.style) for c in table.columns] for row in rows]
    used = [i for i in range(len(table.columns)) if not lines or any(line[i] for line in lines)]
    return [table.columns[i] for i in used], [[line[i] for i in used] for line in lines]


def records(table: TableBlock) -> tuple[list[str], list[list[Any]]]:
    """A table's unrounded values. An interval fills three columns."""
    names = [
        column.key + suffix
        for column in table.columns
        for suffix in (("", "_low", "_high") if column.style in _INTERVALS else ("",))
    ]
    rows = []
    for row in table.rows:
        values: list[Any] = []
        for key, _, style in table.columns:
            values += (row.get(key) or [None] * 3) if style in _INTERVALS else [row.get(key)]
        rows.append(values)
    return names, rows


def to_csv(table: TableBlock) -> str:
    names, rows = records(table)
    text = io.StringIO()
    csv.writer(text).writerows([_csv_value(value) for value in row] for row in [names, *rows])
    return text.getvalue()


def _csv_value(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula. The apostrophe is its mark for text.
        return f"'{value}" if value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value
    return None if value != value else value


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$:@]", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: TableBlock) -> str:
    columns, lines = as_text(table, table.rows)
    rows = [
        [markdown_text(column.heading) for column in columns],
        ["---" if is_text(column) else "---:" for column in columns],
        *_escaped(columns, lines, markdown_text, str),
    ]
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{body}\n{markdown_text(table.caption)}\n" if table.caption else body


def latex_text(text: str) -> str:
    """Hyphens are kept apart, which would otherwise join into a dash."""
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX))


def _latex_number(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text).replace("inf", r"\infty")
    text = re.sub(r",(?=\d)", "{,}", text).replace("±", r"\pm").replace("%", r"\%")
    return "$" + text.replace(" [", r"\ [").replace(", ", r",\ ") + "$" if text else ""


def to_latex(table: TableBlock) -> str:
    """A `tabular` for the booktabs package, to `\\input` inside a table of the paper's own."""
    columns, lines = as_text(table, table.rows)
    headings = [latex_text(column.heading) for column in columns]
    rows = [headings, *_escaped(columns, lines, latex_text, _latex_number)]
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    alignment = "".join("l" if is_text(column) else "r" for column in columns)
    comment = "% " + " ".join(f"{table.title}. {table.caption}".split())
    opening = [comment, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", ""])


def _escaped(
    columns: list[Column],
    lines: list[list[str]],
    words: Callable[[str], str],
    numbers: Callable[[str], str],
) -> list[list[str]]:
    writers = [words if is_text(column) else numbers for column in columns]
    return [[write(text) for write, text in zip(writers, line, strict=True)] for line in lines]


# By file extension: the format's name, and its writer.
FORMATS = {"csv": ("CSV", to_csv), "md": ("Markdown", to_markdown), "tex": ("LaTeX", to_latex)}
