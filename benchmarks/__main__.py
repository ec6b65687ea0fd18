"""Run every benchmark, and print one table. The details go to standard error as they come."""

import sys
from contextlib import redirect_stdout

from benchmarks import interfaces, mdp, pomdp, reports, scale, search, sweeps
from benchmarks.harness import HEADLINES, table

if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        for module in search, sweeps, mdp, pomdp, reports, scale, interfaces:
            for section in module.SECTIONS:
                section()
    table(["Area", "Case", "plansweep", "Peer", "Ratio"], HEADLINES)
