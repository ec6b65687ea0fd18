"""A result folder's tables and figures, for a notebook."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from plansweep.dashboards.blocks import Block, Choice, Figure, TableBlock
from plansweep.dashboards.contents import sections, summary_tables
from plansweep.dashboards.exports import records
from plansweep.dashboards.sections.leaderboards import listed
from plansweep.dashboards.theme import TEMPLATE, plain
from plansweep.errors import InputError
from plansweep.sweeps.results.scores import FINISHED, open_scores

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go


def plotly_figure(figure: Figure) -> "go.Figure":
    import plotly.graph_objects as go

    return go.Figure(figure.spec["data"], figure.spec["layout"] | {"template": TEMPLATE})


class Analysis:
    """What a report of the folder `out` would show, as pandas tables and Plotly figures.

    Args:
        where: The values to keep, such as `{"solver": ["dora", "uct"], "problem.eps": 0.1}`.
            `seeds` keeps some seeds, and `"superseded": "any"` brings in cells' older versions.
        pool: Parameters, or `code`, whose values are averaged within each seed.
        config_dir: Where a POMDP of the user's own is configured, to work out its beliefs.
    """

    def __init__(
        self,
        out: str | PathLike[str],
        where: Mapping[str, Any] | None = None,
        pool: Collection[str] = (),
        config_dir: str | None = None,
    ) -> None:
        self._scores = open_scores(out, where, pool, config_dir)

    @property
    def scores(self) -> "pd.DataFrame":
        """Each finished seed's metrics, with the labels of its problem and its solver."""
        scores, entries = self._scores, self._scores.entries
        rows = (
            scores.by_seed(FINISHED).drop_columns("value").to_pandas().set_index(["entry", "seed"])
        )
        for kind in dict.fromkeys(entry.kind for entry in entries):
            own = [entry.number for entry in entries if entry.kind == kind]
            for metric in scores.metrics(kind).all():
                found = scores.by_seed(metric).to_pandas()
                found = found[found["entry"].isin(own)]
                values = found.set_index(["entry", "seed"])["value"].reindex(rows.index)
                rows[metric.key] = values.fillna(rows[metric.key]) if metric.key in rows else values
        rows = rows.reset_index()
        owners = [entries[number] for number in rows.pop("entry")]
        rows.insert(0, "solver", [entry.name for entry in owners])
        rows.insert(0, "problem", [entry.title for entry in owners])
        return rows.dropna(axis="columns", how="all") if len(rows) else rows

    def table(self, name: str, **picks: object) -> "pd.DataFrame":
        """An exported table, or one from the page, unrounded. See `figure` for `picks`."""
        import pandas as pd

        summaries = {} if picks else summary_tables(self._scores)
        table = (
            summaries[name]()
            if name in summaries
            else self._find(TableBlock, name, picks, summaries)[0]
        )
        columns, rows = records(table)
        return pd.DataFrame(rows, columns=columns)

    def figure(self, name: str, **picks: object) -> "go.Figure":
        """A figure from the page. `picks` answer its menus, which default to their first option.

        Its title and caption, and what each menu was set to, are in `layout.meta`.
        """
        found, chosen = self._find(Figure, name, picks)
        about = {"title": found.title, "caption": found.caption, **chosen}
        return plotly_figure(found).update_layout(
            meta={key: plain(text) for key, text in about.items()}
        )

    def _find(
        self,
        kind: type[Figure | TableBlock],
        name: str,
        picks: Mapping[str, object],
        others: Iterable[str] = (),
    ) -> tuple[Any, dict[str, str]]:
        wanted = {menu: str(option) for menu, option in picks.items()}
        names, refusal = dict.fromkeys(others), ""
        present = sections(self._scores, single_trials=True)
        blocks = (block for section in present for block in section.blocks(self._scores))
        for block, chosen in _walk(blocks, wanted, {}):
            if isinstance(block, Choice):
                pick, offers = wanted[block.name], listed(list(block.options))
                refusal = refusal or f"No {name} has {block.name}={pick}. Try {offers}."
            elif isinstance(block, kind) and block.name != name:
                names[block.name] = None
            elif isinstance(block, kind):
                if not (unused := wanted.keys() - chosen.keys()):
                    return block, chosen
                refusal = f"{name} has no menu {min(unused)}, only: {', '.join(chosen) or 'none'}."
        unknown = f"There is no {'figure' if kind is Figure else 'table'} {name!r} here"
        raise InputError(refusal or f"{unknown}, only: {', '.join(names) or 'none'}.")


def _walk(
    blocks: Iterable[Block], wanted: Mapping[str, str], chosen: dict[str, str]
) -> Iterator[tuple[Any, dict[str, str]]]:
    """Blocks with the picks that lead to them. A menu comes as it is if it lacks its pick."""
    for block in blocks:
        if isinstance(block, Choice):
            option = wanted.get(block.name, next(iter(block.options)))
            if option in block.options:
                yield from _walk(block.blocks(option), wanted, chosen | {block.name: option})
                continue
        yield block, chosen
