"""`plansweep report`: write the report and its tables into a result folder."""

from argparse import Namespace

from plansweep.dashboards.report import write_report
from plansweep.sweeps.results.filters import parse_filters
from plansweep.sweeps.terminal import say


def main(options: Namespace) -> bool:
    report = write_report(
        options.out,
        parse_filters(options.filters),
        options.pool,
        options.config_dir,
        columns=options.columns,
        rank=options.rank,
        names=dict(options.name),
        figures=options.figures,
        only=options.only,
        width=options.width,
    )
    say(f"The report is {report}")
    if options.figures:
        say("Its figures are beside it in figures/, where figures.tex has their captions.")
    return True
