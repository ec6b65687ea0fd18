"""`plansweep status`: each cell's units, the summaries and the failures."""

from argparse import Namespace

from plansweep.dashboards.summary import show_cells, show_results
from plansweep.platform.store import Store
from plansweep.sweeps.results.filters import parse_filters
from plansweep.sweeps.results.scores import open_scores
from plansweep.sweeps.terminal import say


def main(options: Namespace) -> bool:
    store = Store.existing(options.out)
    scores = open_scores(options.out, parse_filters(options.filters))
    if cells := [cell for entry in scores.entries for cell in entry.cells]:
        show_cells(cells)
        show_results(scores)
    else:
        say(
            "No cell passes these filters."
            if options.filters
            else f"{store.path} holds no results yet."
        )
    return True
