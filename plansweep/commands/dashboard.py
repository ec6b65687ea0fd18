"""`plansweep dashboard`: follow a folder's results in a browser."""

from argparse import Namespace

from plansweep.dashboards.live.server import serve


def main(options: Namespace) -> bool:
    serve(options.out, options.port, options.config_dir, options.filters)
    return True
