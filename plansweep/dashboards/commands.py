"""The arguments of `plansweep report` and `plansweep dashboard`."""

from argparse import Namespace
from collections import defaultdict

from plansweep.arguments import Commands, add_command, add_config_dir
from plansweep.errors import InputError


def add_commands(commands: Commands) -> None:
    """Each parser's `handler` takes the options, and returns whether it succeeded."""
    summary = "write OUT/report.html, and its tables as CSV, Markdown and LaTeX"
    report = add_command(commands, "report", summary, reads_results=True)
    filters = report.add_argument(
        "filters",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="keep only some cells, as in solver=dora,uct or problem.eps=0.1",
    )
    # With nargs="*", argparse would refuse filters that follow an option.
    filters.required = False
    report.usage = "%(prog)s [-h] [--pool KEY] [--config-dir DIR] OUT [KEY=VALUE ...]"
    report.add_argument(
        "--pool",
        action="append",
        default=[],
        metavar="KEY",
        help="average over a parameter, or over `code` versions, within each seed",
    )
    add_config_dir(report)
    report.set_defaults(handler=_report)
    summary = "follow a folder's results in a browser, on this machine only"
    dashboard = add_command(commands, "dashboard", summary, reads_results=True)
    dashboard.add_argument("--port", type=int, help="by default the first free one from 8501")
    add_config_dir(dashboard)
    dashboard.set_defaults(handler=_dashboard)


def _report(options: Namespace) -> bool:
    where = defaultdict(list)
    for text in options.filters:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{text} is not a filter. Write KEY=VALUE, such as solver=dora,uct.")
        where[key].append(value)
    from plansweep.dashboards.report import write_report

    print(f"The report is {write_report(options.out, where, options.pool, options.config_dir)}")
    return True


def _dashboard(options: Namespace) -> bool:
    from plansweep.dashboards.live.server import serve

    serve(options.out, options.port, options.config_dir)
    return True
