"""`plansweep tune`: find each solver's best parameters, and test them on other seeds."""

from argparse import Namespace

from plansweep.api.running import launch_tuning


def main(options: Namespace) -> bool:
    return launch_tuning(options, options.as_typed)
