"""The `plansweep` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from plansweep.arguments import add_command, add_config_dir, check_parser, run_parser
from plansweep.dashboards import commands as dashboard_commands
from plansweep.errors import ClusterError, InputError, StoreError
from plansweep.platform.interrupts import prompt_interrupts, stems_from_interrupt
from plansweep.sweeps import submit_command

EXIT_FAILED, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130


def program() -> NoReturn:
    """Run the command that this process was started with, and exit."""
    status = main()
    if status == EXIT_INTERRUPTED:
        # Threads of XLA or Ray may still be at work, and would crash while Python shuts down.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    # A batch system stops a job with SIGTERM, and deserves the same orderly end as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As on a worker. With more threads, XLA hands a search from one to another, and it is slower.
    os.environ.setdefault("PJRT_NPROC", "1")
    try:
        return 0 if _dispatch(argv) else EXIT_FAILED
    except (ClusterError, InputError, StoreError) as error:
        print(f"plansweep: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED
    except BaseException as error:
        # A library that is interrupted may fail as it tidies up.
        if not stems_from_interrupt(error):
            raise
        return EXIT_INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plansweep",
        description="Certified searches and seeded sweeps for planning research.",
        epilog="Exit status: 0 on success, 1 if a unit or a check failed, 2 for bad input.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    command = partial(add_command, commands)
    command("run", "run a search or a sweep, or resume one")
    command("check", "test a solver or a problem of your own")
    add_config_dir(command("list", "list the configs and their parameters"))
    command("status", "show what is done, failed and left in a folder", reads_results=True)
    add_config_dir(command("verify", "recheck the certificates in a folder", reads_results=True))
    replay = command("replay", "rerun one trial, and confirm that it matches", reads_results=True)
    replay.add_argument("trial_id", metavar="TRIAL_ID", help="from the trials table")
    replay.add_argument("--beliefs", metavar="FILE", help="save a POMDP's beliefs, as Parquet")
    add_config_dir(replay)
    dashboard_commands.add_commands(commands)
    submit_command.add_commands(commands)
    return parser


def _dispatch(argv: list[str]) -> bool:
    if argv[:1] == ["run"]:
        options = run_parser().parse_intermixed_args(argv[1:])
        from plansweep.sweeps.launch import launch

        with prompt_interrupts(EXIT_INTERRUPTED):
            outcome = launch(options, argv[1:])
        return outcome is None or outcome.succeeded
    if argv[:1] == ["check"]:
        options = check_parser().parse_intermixed_args(argv[1:])
        from plansweep.sweeps.check import check
        from plansweep.sweeps.launch import sweep

        return sweep(options, check)
    options = _parser().parse_args(argv)
    if "handler" in options:
        return options.handler(options)
    if options.command == "list":
        from plansweep.sweeps.catalogue import show_catalogue

        show_catalogue(options.config_dir)
        return True
    if options.command == "status":
        from plansweep.sweeps.status import show_status

        show_status(options.out)
        return True
    if options.command == "replay":
        from plansweep.sweeps.replay import replay

        return replay(options.out, options.trial_id, options.config_dir, options.beliefs)
    from plansweep.sweeps.verify import verify

    return verify(options.out, options.config_dir)
