"""Which cells a page is about, and how they fall into problems and competitors."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from plansweep.dashboards.folder import PROBLEM_CODE, Cell
from plansweep.dashboards.metrics import KINDS
from plansweep.errors import InputError
from plansweep.sweeps.labels import CODE, label, value_text

_NAMES = ("problem", "solver")
_VALUES_LISTED = 20


@dataclass(frozen=True, eq=False)
class Entry:
    """One solver on one problem: a cell, or several that the user has pooled.

    Attributes:
        title: The problem's name, with the parameters that vary.
        name: The solver's, likewise.
    """

    number: int
    cells: list[Cell]
    title: str
    name: str
    facets: dict[str, str]
    varying: dict[str, str]

    @property
    def kind(self) -> str:
        return self.cells[0].kind

    @property
    def problem(self) -> str:
        return self.cells[0].problem

    @property
    def solver(self) -> str:
        return self.cells[0].solver

    @property
    def expected(self) -> int:
        return sum(len(cell.units) for cell in self.cells)

    @property
    def done(self) -> int:
        return sum(cell.done for cell in self.cells)

    @property
    def failed(self) -> int:
        return sum(cell.failed for cell in self.cells)


def choices(cells: Sequence[Cell]) -> dict[str, list[str]]:
    """The values of the problem, the solver and each swept parameter."""
    swept = {key for cell in cells for key in cell.varying}
    return {key: _values(cells, key) for key in (*_NAMES, *sorted(swept))}


def poolable(cells: Sequence[Cell]) -> list[str]:
    """Settings such as `episodes` are left out, since their trials' sums cannot be averaged."""
    swept = {key for cell in cells if cell.kind in KINDS for key in cell.varying}
    return sorted(key for key in swept if key == CODE or ("." in key and key != PROBLEM_CODE))


def _value(cell: Cell, key: str) -> str | None:
    return getattr(cell, key) if key in _NAMES else cell.facets.get(key)


def _values(cells: Sequence[Cell], key: str) -> list[str]:
    found = {_value(cell, key) for cell in cells}
    return sorted((value for value in found if value is not None), key=natural)


def natural(text: str) -> tuple[float, str]:
    """Sorts numbers by size, and ahead of words."""
    with suppress(ValueError):
        if (number := float(text)) == number:
            return number, ""
    return float("inf"), text


def checked_filters(cells: Sequence[Cell], where: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each key's wanted values, as the folder spells them. A key takes one value, or a list."""
    filters = {}
    for key, wanted in where.items():
        if not (stored := _values(cells, key)):
            raise InputError(f"No cell has {key}. Filter by {', '.join(choices(cells))}.")
        listed = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        filters[key] = [text for value in listed for text in _spellings(key, value, stored)]
    return filters


def _spellings(key: str, value: Any, stored: list[str]) -> list[str]:
    """The stored value that is meant, or the several that commas part."""
    text = value_text(value.item() if hasattr(value, "item") else value)
    if text in stored:
        return [text]
    with suppress(ValueError):
        if (respelt := value_text(json.loads(text))) in stored:
            return [respelt]
    if "," in text:
        return [found for part in text.split(",") for found in _spellings(key, part, stored)]
    more = ", …" if len(stored) > _VALUES_LISTED else ""
    listed = ", ".join(stored[:_VALUES_LISTED])
    raise InputError(f"No cell has {key}={text}. The folder has {listed}{more}.")


def filtered(cells: Iterable[Cell], filters: Mapping[str, Collection[str]]) -> list[Cell]:
    """A cell without a parameter passes its filter, so that baselines stay in view."""
    wanted = [(key, {*values, None}) for key, values in filters.items()]
    return [cell for cell in cells if all(_value(cell, key) in values for key, values in wanted)]


def entries_of(cells: Iterable[Cell], pool: Collection[str]) -> list[Entry]:
    """One entry for each cell, or for each set of trials' cells that differ only in `pool`."""
    # A file's name and its content are pooled together, as are the two kinds of code version.
    ignored = {*pool, *(f"{key}#" for key in pool), *([PROBLEM_CODE] if CODE in pool else [])}
    groups: dict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        if pool and cell.kind in KINDS:
            rest = frozenset(item for item in cell.facets.items() if item[0] not in ignored)
            groups[cell.kind, cell.problem, cell.solver, rest].append(cell)
        else:
            groups[cell.id].append(cell)
    entries, taken = [], set()
    for number, group in enumerate(groups.values()):
        first = group[0]
        hidden = ignored if first.kind in KINDS else set()
        facets, varying = (
            {key: value for key, value in own.items() if key not in hidden} if hidden else own
            for own in (first.facets, first.varying)
        )
        title, name = (f"{getattr(first, of)} {label(varying, of)}".strip() for of in _NAMES)
        if (first.kind, title, name) in taken:
            name = f"{name} cell={first.id[:7]}"
        taken.add((first.kind, title, name))
        entries.append(Entry(number, group, title, name, facets, varying))
    return entries
