"""`plansweep verify`: recheck the certificates in a folder."""

from argparse import Namespace

from plansweep.kinds.searches.verify import verify


def main(options: Namespace) -> bool:
    return verify(options.out, options.config_dir)
