"""Name stored cells by their parameters."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from plansweep.platform.store import Row
from plansweep.sweeps.cells import canonical

# The facet that holds the code version. One that holds a hash of a problem's content ends in `#`.
CODE = "code"
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def parameters(config: str) -> dict[str, Any]:
    """A cell's stored config by dotted key, such as `solver.horizon`."""
    values = json.loads(config)
    flat: dict[str, Any] = {}
    for group in ("problem", "solver"):
        part = values.pop(group)
        flat |= {f"{group}.{key}": value for key, value in part.items() if key != "_target_"}
    return flat | values


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    value = canonical(value)
    return repr(value) if type(value) in (int, float) else _encode(value)


def facets(cell: Row) -> dict[str, str]:
    """All that a cell's results depend on, besides its names, as text by dotted key."""
    found = {key: value_text(value) for key, value in parameters(cell["config"]).items()}
    for key, name in json.loads(cell["input_files"]).items():
        found[f"problem.{key}#"] = name.removeprefix("inputs/")[:7]
    return found | {CODE: cell["code_version"][:7]}


def group_of(key: str) -> str:
    """Whether a facet describes the problem, as settings do too, or the solver."""
    return "solver" if key == CODE or key.startswith("solver.") else "problem"


def varying(cells: Sequence[Row], all_facets: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    """Each cell's facets that some comparable cell lacks, or has another value for."""
    values: dict[object, list[str]] = defaultdict(list)
    sizes: dict[object, int] = defaultdict(int)
    places = []
    for cell, own in zip(cells, all_facets, strict=True):
        peers = {key: _peers(cell, own, key) for key in own}
        for key, value in own.items():
            values[peers[key], key].append(value)
        for group in {*peers.values(), _peers(cell, own, "problem."), _peers(cell, own, "solver.")}:
            sizes[group] += 1
        places.append(peers)
    groups = {(peers[key], key): peers[key] for peers in places for key in peers}
    varies = {
        place
        for place, group in groups.items()
        if len(values[place]) < sizes[group] or len(set(values[place])) > 1
    }
    return [
        {key: value for key, value in own.items() if (peers[key], key) in varies}
        for own, peers in zip(all_facets, places, strict=True)
    ]


def _peers(cell: Row, own: Mapping[str, str], key: str) -> tuple[str | None, ...]:
    """What the cells that a facet is compared across have in common."""
    if key == CODE:
        return key, cell["problem"], cell["solver"]
    if key.endswith("#"):
        return key, own.get(key[:-1])
    group, dot, _ = key.partition(".")
    return (group, cell[group]) if dot else ("kind", cell["kind"])


def label(own: Mapping[str, str], of: str | None = None) -> str:
    """Facets as `alpha=0.4 iters=3`: all of them, or those `of` the problem or the solver."""
    chosen = [key for key in own if of in (None, group_of(key))]
    short = [key.split(".", 1)[-1] for key in chosen]
    return " ".join(
        f"{name if short.count(name) == 1 else key}={own[key]}"
        for key, name in zip(chosen, short, strict=True)
    )


def labels(cells: Sequence[Row], of: str | None = None) -> list[str]:
    """What tells each cell from the others: all of it, or that `of` its problem or solver."""
    return [label(own, of) for own in varying(cells, [facets(cell) for cell in cells])]
