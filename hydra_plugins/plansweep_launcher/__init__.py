"""`hydra/launcher=plansweep`: run a Hydra application's jobs on plansweep, which can resume them.

Every Hydra application imports this module, so it imports plansweep only when it is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass
class PlansweepLauncherConf:
    """`cluster` is local, inline or ray, and the keys after it are as under `cluster` in a run."""

    _target_: str = "hydra_plugins.plansweep_launcher.PlansweepLauncher"
    out: str = "results"
    cluster: str = "local"
    address: str | None = None
    workers: int | None = None
    gpu: bool = False
    time_limit: float | None = None


ConfigStore.instance().store(
    group="hydra/launcher", name="plansweep", node=PlansweepLauncherConf, provider="plansweep"
)


class PlansweepLauncher(Launcher):
    def __init__(self, out: str, cluster: str, **options: Any) -> None:
        self._out, self._cluster = out, options | {"kind": cluster}

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        from plansweep.api.launcher import ApplicationRun

        self._run = ApplicationRun(hydra_context, task_function, config, self._out, self._cluster)

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        return self._run.launch(job_overrides, initial_job_idx)
