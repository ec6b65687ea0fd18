"""`plansweep merge`: add what other result folders hold to one, each unit once."""

from argparse import Namespace
from collections import Counter

from plansweep.platform.store import Store
from plansweep.sweeps.declarations.kind import all_tables, cell_tables
from plansweep.sweeps.terminal import say


def main(options: Namespace) -> bool:
    sources = [Store.existing(source) for source in options.sources]
    store, tables = Store(options.out), list(all_tables().values())
    store.create(tables)
    # Runs and cells come before their units, and a search's shards before its certificate.
    results = list(reversed(cell_tables()))
    ordered = [table for table in tables if table.name in ("runs", "cells")] + results
    added: Counter[str] = Counter()
    for source in sources:
        added.update(store.absorb(source, ordered))
    counts = ", ".join(f"{added[t.name]:,} {t.name}" for t in results if added[t.name])
    say(f"Added to {store.path}: {counts or 'nothing that it did not have'}.")
    return True
