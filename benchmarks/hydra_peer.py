"""A Hydra application that does nothing, to time Hydra's own launchers. Prints its seconds."""

import sys
import time
from contextlib import nullcontext

import hydra
from omegaconf import DictConfig

from plansweep.platform.ray.embedded import embedded_ray


@hydra.main("pkg://plansweep.conf", "config", version_base="1.3")
def idle(config: DictConfig) -> None:
    pass


if __name__ == "__main__":
    # The Ray launcher uses a running Ray, so it gets the private one that we would use.
    with embedded_ray(2) if "hydra/launcher=ray" in sys.argv else nullcontext():
        began = time.perf_counter()
        idle()
        print(time.perf_counter() - began)
