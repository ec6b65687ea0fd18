"""Name stored cells by what tells them apart."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from plansweep.platform.store import Row
from plansweep.sweeps.declarations.kind import all_kinds
from plansweep.sweeps.declarations.units import Units
from plansweep.sweeps.identity.parameters import canonical, names_a_file
from plansweep.sweeps.results.history import input_files, parameters

# The facet that holds the code version. One that holds the hash of a file's content ends in `#`.
CODE = "code"
# The facet that parts models whose configs and files are equal, but whose source was edited.
MODEL = "problem.model#"
_OLDER = " (older)"
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(eq=False)
class StoredCell:
    """A cell as a reader sees it.

    Attributes:
        row: As `History.cells` gives it.
        facets: All that its results depend on, besides its names, as text by dotted key.
        varying: Those that tell it from the other cells, as labels show them.
        done: How many of its units are stored, and `failed` how many failed.
    """

    row: Row
    facets: dict[str, str]
    varying: dict[str, str] = field(default_factory=dict)
    done: int = 0
    failed: int = 0

    def __post_init__(self) -> None:
        self.id: str = self.row["cell_id"]
        declared = all_kinds().get(self.row["kind"])
        self.kind: str = (declared and declared.shown_with) or self.row["kind"]
        self.problem: str = self.row["problem"]
        self.solver: str = self.row["solver"]
        self.units: Units = self.row["units"]
        self.superseded: bool = self.row.get("superseded", False)


def described(rows: Iterable[Row]) -> list[StoredCell]:
    """Cells with their labels, in the order that they are shown."""
    pairs = sorted(((row, parameters(row["config"])) for row in rows), key=_reading_order)
    cells = [StoredCell(row, _facets(row, values)) for row, values in pairs]
    _part_models(cells)
    _find_varying(cells)
    _shorten_paths(cells)
    return cells


def _reading_order(pair: tuple[Row, dict[str, Any]]) -> list[tuple[float, str]]:
    row, values = pair
    of_problem = [value for key, value in values.items() if key.startswith("problem.")]
    ordered = [row["problem"], *of_problem, row["solver"], *values.values(), row.get("requested")]
    return [(value, "") if isinstance(value, int | float) else (0, str(value)) for value in ordered]


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    value = canonical(value)
    return repr(value) if type(value) in (int, float) else _encode(value)


def _facets(row: Row, values: Mapping[str, Any]) -> dict[str, str]:
    found = {key: value_text(value) for key, value in values.items()}
    for key, name in input_files(row).items():
        found[f"{key}#"] = name.removeprefix("inputs/")[:7]
    return found | {CODE: row["code_version"][:7]}


def _part_models(cells: list[StoredCell]) -> None:
    """Two models never share a table, even if nothing in their configs tells them apart."""
    alike = defaultdict(list)
    for cell in cells:
        if cell.row["problem_id"]:
            alike[_model_config(cell)].append(cell)
    for group in alike.values():
        if len({cell.row["problem_id"] for cell in group}) > 1:
            for cell in group:
                cell.facets[MODEL] = cell.row["problem_id"][:7]


def _model_config(cell: StoredCell) -> tuple[object, ...]:
    own = (item for item in cell.facets.items() if item[0].startswith("problem."))
    return cell.kind, cell.problem, frozenset(item for item in own if item[0] != MODEL)


def _peers(cell: StoredCell, key: str) -> tuple[object, ...]:
    """What the cells that a facet is compared across have in common."""
    if key == CODE:
        return key, cell.kind, cell.problem, cell.solver
    if key == MODEL:
        return _model_config(cell)
    if key.endswith("#"):
        return key, cell.facets.get(key[:-1])
    group, dot, _ = key.partition(".")
    if dot and group == "solver":
        # A solve and the trials that play its policy have one solver's name.
        return group, cell.solver, cell.kind
    return (group, getattr(cell, group)) if dot else ("kind", cell.kind)


def _find_varying(cells: list[StoredCell]) -> None:
    """Give each cell the facets that some comparable cell lacks, or has another value for."""
    holders = defaultdict(list)
    sizes: dict[object, int] = defaultdict(int)
    for cell in cells:
        peers = {key: _peers(cell, key) for key in cell.facets}
        for key in cell.facets:
            holders[peers[key], key].append(cell)
        for group in {*peers.values(), _peers(cell, "problem."), _peers(cell, "solver.")}:
            sizes[group] += 1
    for (group, key), own in holders.items():
        if len(own) < sizes[group] or len({cell.facets[key] for cell in own}) > 1:
            newest = _newest(own, key) if key == CODE or key.endswith("#") else None
            for cell in own:
                older = newest is not None and cell.facets[key] not in newest
                cell.varying[key] = cell.facets[key] + _OLDER * older
    for cell in cells:
        cell.varying = {key: cell.varying[key] for key in cell.facets if key in cell.varying}


def _newest(cells: list[StoredCell], key: str) -> set[str] | None:
    """The values of a version's facet that were asked for last."""
    if any("requested" not in cell.row for cell in cells):
        return None
    last = max(cell.row["requested"] for cell in cells)
    return {cell.facets[key] for cell in cells if cell.row["requested"] == last}


def _shorten_paths(cells: list[StoredCell]) -> None:
    """Labels name a file by its stem, or by as much more as tells it from the others."""
    for key in {key for cell in cells for key in cell.varying if names_a_file(key)}:
        own = [cell.varying for cell in cells if key in cell.varying]
        paths = {PurePath(varying[key]) for varying in own}
        for part in ("stem", "name"):
            if len({getattr(path, part) for path in paths}) == len(paths):
                for varying in own:
                    varying[key] = getattr(PurePath(varying[key]), part)
                break


def group_of(key: str) -> str:
    """Whether a facet describes the problem, as settings do too, or the solver."""
    return "solver" if key == CODE or key.startswith("solver.") else "problem"


def label(own: Mapping[str, str], of: str | None = None) -> str:
    """Facets as `alpha=0.4 iters=3`: all of them, or those `of` the problem or the solver."""
    chosen = [key for key in own if of in (None, group_of(key))]
    short = [key.split(".", 1)[-1] for key in chosen]
    return " ".join(
        f"{name if short.count(name) == 1 else key}={own[key]}"
        for key, name in zip(chosen, short, strict=True)
    )
