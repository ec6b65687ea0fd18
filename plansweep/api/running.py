"""Run a sweep or a tuning, from the command or from Python."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from plansweep.api.arguments import run_parser, tune_parser
from plansweep.errors import InputError
from plansweep.sweeps.config.launch import configs_of, show_config
from plansweep.sweeps.config.objects import as_configs

if TYPE_CHECKING:
    from plansweep.api.results import Results
    from plansweep.sweeps.running.plan import Plan


def run(
    arguments: Sequence[str] | str = (), *, problem: Any = None, solver: Any = None
) -> "Results":
    """Do what `plansweep run` does, and load the folder.

    Args:
        arguments: The command's, as a list or as one line: `"problem=tiger solver=qmdp seeds=30"`.
        problem: In place of `problem=`: a model, or a function that returns one; or several, in a
            list or by name in a dict, with names of configs among them if you like. Overrides set
            a function's parameters as they would a config's.
        solver: Likewise, a solver, its class, or a function that is a trial.

    Returns:
        All that the folder holds. Failed units are rows of it.

    Raises:
        InputError: For bad input, before any work.
    """
    return _from_python(launch, run_parser(), arguments, problem=problem, solver=solver)


def tune(
    arguments: Sequence[str] | str = (), *, problem: Any = None, solver: Any = None
) -> "Results":
    """Do what `plansweep tune` does, and load the folder. The arguments are as for `run`.

    Returns:
        All that the folder holds. Its `tunings` has every setting that was tried, and the rows of
        its `trials` whose `role` is `test` are the ones to report.
    """
    return _from_python(launch_tuning, tune_parser(), arguments, problem=problem, solver=solver)


def _from_python(
    start: Callable[..., bool],
    parser: ArgumentParser,
    arguments: Sequence[str] | str,
    **objects: Any,
) -> "Results":
    from plansweep.api.results import load

    arguments = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
    folders = []

    def execute(plan: "Plan", work: Callable[[], bool]) -> bool:
        folders.append(plan.out)
        return work()

    with as_configs(**objects) as choices:
        arguments = [*choices, *arguments]
        options = parser.parse_intermixed_args(arguments)
        if options.dry_run or options.cfg:
            raise InputError("--dry-run and --cfg give no results. Use them with the command.")
        start(options, arguments, execute)
    return load(folders[0])


# Given a checked plan and the work that carries it out here, it has the plan carried out.
Execute = Callable[["Plan", Callable[[], bool]], bool]


def _here(plan: "Plan", work: Callable[[], bool]) -> bool:
    return work()


def launch(options: Namespace, arguments: Sequence[str], execute: Execute = _here) -> bool:
    """Do what `run`'s `options`, parsed from `arguments`, ask. Returns whether all went well."""
    if options.cfg:
        show_config(options)
        return True
    configs = configs_of(options)
    # Only now, and in two steps, so that bad input does not wait for them.
    from plansweep.sweeps.running.plan import make_plan

    with _freeing_problems():
        plan, command = make_plan(configs), shlex.join(["plansweep", "run", *arguments])
        from plansweep.api.reporting import rehearse, run_and_summarise

        if options.dry_run:
            return rehearse(plan)
        return execute(plan, lambda: run_and_summarise(plan, command))


def launch_tuning(options: Namespace, arguments: Sequence[str], execute: Execute = _here) -> bool:
    """The same for `tune`."""
    configs = configs_of(options, tuning=True)
    from plansweep.api.reporting import summarise
    from plansweep.sweeps.tuning.tuner import Tuner

    with _freeing_problems():
        tuner, command = Tuner(configs), shlex.join(["plansweep", "tune", *arguments])
        return execute(tuner.plan, lambda: summarise(tuner.run(command)))


@contextmanager
def _freeing_problems() -> Iterator[None]:
    from plansweep.sweeps.identity.sources import forget_problems

    try:
        yield
    finally:
        forget_problems()
