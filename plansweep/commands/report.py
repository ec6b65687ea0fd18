"""`plansweep report`: write the report and its tables into a result folder."""

from argparse import Namespace

from plansweep.dashboards.report import write_report
from plansweep.sweeps.results.filters import parse_filters
from plansweep.sweeps.terminal import say


def main(options: Namespace) -> bool:
    where = parse_filters(options.filters)
    say(f"The report is {write_report(options.out, where, options.pool, options.config_dir)}")
    return True
