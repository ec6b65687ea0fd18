"""`plansweep rm`: list the rows that filters choose, ask, and remove them."""

import sys
from argparse import Namespace

from plansweep.dashboards.blocks import counted
from plansweep.errors import InputError
from plansweep.platform.store import Store
from plansweep.sweeps.results.filters import parse_filters
from plansweep.sweeps.results.labels import label
from plansweep.sweeps.results.removal import find_removals, remove
from plansweep.sweeps.terminal import say, show_table


def main(options: Namespace) -> bool:
    store = Store.existing(options.out)
    where = parse_filters([*options.filters, *["superseded=true"] * options.superseded])
    if not where:
        raise InputError("Say what to remove, such as solver=uct, run_id=ID or superseded=true.")
    if not (removals := find_removals(store, where)):
        say("Nothing matches, so nothing was removed.")
        return True
    rows = [
        [c.problem, c.solver, label(c.varying), "yes" * c.superseded, f"{count:,}"]
        for c, _, count in removals
    ]
    show_table("To remove", ["problem", "solver", "parameters", "superseded", ">rows"], rows)
    total = f"{counted(sum(r.rows for r in removals), 'row')} of {counted(len(removals), 'cell')}"
    if not (options.yes or _agreed(f"Remove {total} from {store.path}?")):
        say("Nothing was removed.")
        return False
    remove(store, removals)
    say(f"Removed {total}.")
    return True


def _agreed(question: str) -> bool:
    say(f"{question} [y/N]")
    try:
        answer = sys.stdin.readline() if sys.stdin else ""
    except OSError:
        answer = ""
    if not answer:
        raise InputError("Nobody answered, so nothing was removed. Add --yes.")
    return answer.strip().lower() in ("y", "yes")
