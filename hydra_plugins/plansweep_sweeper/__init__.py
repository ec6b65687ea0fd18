"""Hydra's sweeper plug-in: sends every cell of a sweep to one pool of workers.

Every Hydra application imports this module, so it imports plansweep only when it is used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class PlansweepSweeperConf:
    _target_: str = "hydra_plugins.plansweep_sweeper.PlansweepSweeper"
    params: dict[str, Any] = field(default_factory=dict)


ConfigStore.instance().store(
    group="hydra/sweeper", name="plansweep", node=PlansweepSweeperConf, provider="plansweep"
)


class PlansweepSweeper(Sweeper):
    """Calls the task function once, with the list of all cells' resolved configs."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self._params = params

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._loader, self._task, self._config = hydra_context.config_loader, task_function, config

    def sweep(self, arguments: list[str]) -> Any:
        from plansweep.sweeps.config.grid import expand

        return self._task(expand(self._loader, self._config, self._params, arguments))
