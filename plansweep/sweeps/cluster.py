"""Where a run's units go: the checked `cluster` config, and the pool that it stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from plansweep.errors import InputError
from plansweep.platform.pools import InlinePool, Pool, usable_cpus
from plansweep.problems.checks import integer

MAX_WORKERS = 4096


@dataclass(frozen=True)
class Cluster:
    kind: str
    workers: int

    @classmethod
    def from_config(cls, node: object) -> "Cluster":
        if not isinstance(node, dict) or node.get("kind") not in ("local", "inline"):
            raise InputError("cluster must be local or inline.")
        workers = usable_cpus() if node.get("workers") is None else node["workers"]
        return cls(node["kind"], integer("cluster.workers", workers, least=1, most=MAX_WORKERS))

    def sized_for(self, units: int) -> "Cluster":
        """No more workers than units. A lone unit is not worth starting Ray for."""
        if self.kind == "inline" or units <= 1:
            return Cluster("inline", 1)
        return Cluster(self.kind, min(self.workers, units))

    @contextmanager
    def pool(self) -> Iterator[Pool]:
        if self.kind == "inline":
            yield InlinePool()
            return
        from plansweep.platform.embedded_ray import embedded_ray
        from plansweep.platform.ray_pool import RayPool

        with embedded_ray(self.workers):
            yield RayPool(self.workers)
