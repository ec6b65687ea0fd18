"""The arguments of `plansweep submit`."""

import argparse
from functools import partial
from importlib import import_module

from plansweep.arguments import Commands, add_command


def add_commands(commands: Commands) -> None:
    """Each parser's `handler` takes the options, and returns whether it succeeded."""
    submit = add_command(commands, "submit", "hand a run to a Ray cluster or to Slurm")
    places = submit.add_subparsers(required=True, metavar="{ray,slurm}")

    add = _place(places, "ray", "run through Ray's Jobs API").add_argument
    add("--address", required=True, metavar="URL", help="the dashboard, such as http://HOST:8265")
    add("--detach", action="store_true", help="return at once, without following the log")
    add("--python", default="python", metavar="PATH", help="the cluster's Python (python)")

    add = _place(places, "slurm", "run as one batch job, on a Ray of its own").add_argument
    add("--nodes", required=True, type=int, metavar="N", help="how many nodes")
    add("--cpus-per-node", type=int, metavar="N", help="by default, whole nodes")
    add("--gpus-per-node", type=int, metavar="N", help="gives each worker a GPU")
    for name in "time", "mem", "partition", "account":
        add(f"--{name}", help="as for sbatch")
    add("--job-name", default="plansweep", metavar="NAME", help="as for sbatch")
    add(
        "--sbatch",
        action="append",
        default=[],
        metavar="OPTION",
        help="any other option of sbatch, as in --sbatch=--qos=low; may be repeated",
    )
    add("--requeues", type=int, default=20, metavar="N", help="how often it may requeue (20)")
    add("--print", action="store_true", help="print the script instead of submitting it")

    # What a job of `submit ray` runs on the cluster. Having no help, it is not listed.
    places.add_parser("received").set_defaults(handler=partial(_call, "run_received"))


def _place(places: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    parser = add_command(places, name, summary)
    parser.add_argument("arguments", nargs="*", metavar="-- ARGUMENT", help="of `plansweep run`")
    parser.set_defaults(handler=partial(_call, f"submit_to_{name}"))
    return parser


def _call(handler: str, options: argparse.Namespace) -> bool:
    return getattr(import_module("plansweep.sweeps.submit"), handler)(options)
