"""Run a sweep, from the command or from Python."""

import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from plansweep.api.arguments import run_parser
from plansweep.errors import InputError
from plansweep.sweeps.config.composing import Config
from plansweep.sweeps.config.launch import show_config, with_configs

if TYPE_CHECKING:
    from plansweep.api.results import Results
    from plansweep.sweeps.running.plan import Plan


def run(arguments: Sequence[str] | str) -> "Results":
    """Do what `plansweep run` does, and load the folder.

    Args:
        arguments: The command's, as a list or as one line: `"problem=tiger solver=qmdp seeds=30"`.

    Returns:
        All that the folder holds. Failed units are rows of it.

    Raises:
        InputError: For bad input, before any work.
    """
    from plansweep.api.results import load

    arguments = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
    options = run_parser().parse_intermixed_args(arguments)
    if options.dry_run or options.cfg:
        raise InputError("--dry-run and --cfg give no results. Use them with the command.")
    folders = []

    def keep_folder(plan: "Plan", command: str) -> bool:
        folders.append(plan.out)
        return _execute(plan, command)

    launch(options, arguments, keep_folder)
    return load(folders[0])


def launch(
    options: Namespace,
    arguments: Sequence[str],
    execute: "Callable[[Plan, str], bool] | None" = None,
) -> bool:
    """Do what `options`, parsed from `arguments`, ask. Returns whether all went well."""
    if options.cfg:
        show_config(options)
        return True

    def task(configs: list[Config]) -> bool:
        # Only now, so that a misspelt key does not wait for them.
        from plansweep.api.reporting import rehearse
        from plansweep.sweeps.identity.sources import forget_problems
        from plansweep.sweeps.running.plan import make_plan

        try:
            plan = make_plan(configs)
            if options.dry_run:
                return rehearse(plan)
            return (execute or _execute)(plan, shlex.join(["plansweep", "run", *arguments]))
        finally:
            forget_problems()

    return with_configs(options, task)


def _execute(plan: "Plan", command: str) -> bool:
    from plansweep.api.reporting import run_and_summarise

    return run_and_summarise(plan, command)
