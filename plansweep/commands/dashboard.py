"""`plansweep dashboard`: follow a folder's results in a browser."""

from argparse import Namespace

from plansweep.dashboards.live.server import Request, serve


def main(options: Namespace) -> bool:
    shown = options.columns, options.rank, dict(options.name)
    request = Request(options.out, options.filters, options.pool, options.config_dir, *shown)
    serve(request, options.port)
    return True
