"""`plansweep run` as a Hydra application: from its arguments, through the sweeper, to a run."""

import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from plansweep.sweeps.configs import CONFIG_NAME, Composer, Config, config_loader, explained
from plansweep.sweeps.sources import forget_problems

if TYPE_CHECKING:
    from plansweep.sweeps.plan import Plan
    from plansweep.sweeps.runner import Outcome

Result = TypeVar("Result")


def launch(
    options: Namespace,
    arguments: Sequence[str],
    execute: "Callable[[Plan, str], Outcome] | None" = None,
) -> "Outcome | None":
    """Do what `options`, parsed from `arguments`, ask. Only a real run has an outcome."""
    if options.cfg:
        composer = Composer(config_loader(options.config_dir))
        texts = [str(composer.parse(text).input_line) for text in options.overrides]
        with explained():
            hydra = Hydra("plansweep", composer.loader)
            hydra.show_cfg(CONFIG_NAME, texts, options.cfg, options.package, options.resolve)
        return None

    def task(configs: list[Config]) -> "Outcome | None":
        # Only now, so that a misspelt key does not wait for them.
        from plansweep.sweeps import runner
        from plansweep.sweeps.plan import make_plan

        plan = make_plan(configs)
        if options.dry_run:
            runner.rehearse(plan)
            return None
        return (execute or runner.execute)(plan, shlex.join(["plansweep", "run", *arguments]))

    return sweep(options, task)


def sweep(options: Namespace, task: Callable[[list[Config]], Result]) -> Result:
    """Give `task` the config of every cell that the overrides describe."""
    composer = Composer(config_loader(options.config_dir))
    overrides = [composer.parse(text) for text in options.overrides]
    texts = [str(override.input_line) for override in overrides]
    # Hydra would apply every unswept override here, and so refuse `solver=a,b solver.x=1`
    # because the default solver has no `x`. The sweeper needs only these.
    master = composer.load(
        [
            text
            for text, override in zip(texts, overrides, strict=True)
            if override.is_hydra_override() or override.key_or_group == "study"
        ]
    )
    with explained():
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=HydraContext(composer.loader, Callbacks(master)),
            task_function=task,
            config=master,
        )
    try:
        return sweeper.sweep(texts)
    finally:
        forget_problems()
