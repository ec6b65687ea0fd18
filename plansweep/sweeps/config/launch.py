"""`plansweep run` as a Hydra application: from its arguments, through the sweeper, to configs."""

from argparse import Namespace
from collections.abc import Callable
from typing import TypeVar

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from plansweep.errors import InputError
from plansweep.sweeps.config.composing import (
    CONFIG_NAME,
    Composer,
    Config,
    config_loader,
    explained,
)

Result = TypeVar("Result")


def show_config(options: Namespace) -> None:
    """Print what `--cfg` asks for."""
    composer = Composer(config_loader(options.config_dir))
    texts = [str(composer.parse(text).input_line) for text in options.overrides]
    with explained():
        hydra = Hydra("plansweep", composer.loader)
        hydra.show_cfg(CONFIG_NAME, texts, options.cfg, options.package, options.resolve)


def with_configs(options: Namespace, task: Callable[[list[Config]], Result]) -> Result:
    """Give `task` the config of every cell that the overrides describe."""
    composer = Composer(config_loader(options.config_dir))
    overrides = [composer.parse(text) for text in options.overrides]
    texts = [str(override.input_line) for override in overrides]
    if any(each.key_or_group == "study" and each.is_sweep_override() for each in overrides):
        raise InputError(
            "study cannot be swept, since each is a sweep. Run them in turn with the same `out`, "
            "or put their grids in one study."
        )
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
    return sweeper.sweep(texts)
