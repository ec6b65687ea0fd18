"""One node of a Ray that belongs to a single batch job. It runs until its standard input ends.

    python -m plansweep.platform.slurm.private_node head FOLDER NODES PEER
    python -m plansweep.platform.slurm.private_node worker ADDRESS CPUS

`ray start` has fixed ports, which collide when jobs share a machine, and a server that reports
usage; and `ray stop` ends every Ray on the machine. Here the system chooses all ports.
"""

import select
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plansweep.platform.ray.embedded import OBJECT_STORE_BYTES
from plansweep.platform.ray.internals import RayNode, address_towards
from plansweep.platform.store.local_storage import LocalStorage

# Nodes that take longer join the run when they can.
_GATHER_SECONDS = 120


def head(folder: str, nodes: str, peer: str) -> None:
    """Write `address` in `folder`, and then `ready` once `nodes` workers have joined."""
    signs = LocalStorage(Path(folder))
    # A machine may have several addresses. This is the one that leads to another of the job's.
    own = address_towards(f"{peer}:1")
    with _running(node_ip_address=own, num_cpus=0, num_gpus=0, no_monitor=True) as node:
        signs.write("address", node.head_address.encode())
        deadline = time.monotonic() + _GATHER_SECONDS

        def gathered() -> bool:
            joined = node.cluster_size() - 1
            return joined >= int(nodes) or time.monotonic() > deadline

        _serve(node, until=gathered)
        signs.write("ready", b"")
        _serve(node)


def worker(address: str, cpus: str) -> None:
    own = address_towards(address)
    with _running(node_ip_address=own, gcs_address=address, num_cpus=int(cpus)) as node:
        _serve(node)


@contextmanager
def _running(**options: Any) -> Iterator[RayNode]:
    # Not under TMPDIR, which clusters often make too long for the paths of Ray's sockets.
    logs = tempfile.mkdtemp(prefix="plansweep-", dir="/tmp")
    node = RayNode(temp_dir=logs, object_store_memory=OBJECT_STORE_BYTES, **options)
    try:
        yield node
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        node.stop()
        shutil.rmtree(logs, ignore_errors=True)


def _serve(node: RayNode, until: Callable[[], bool] = lambda: False) -> None:
    while not until():
        if select.select([sys.stdin], [], [], 0.2)[0]:
            sys.exit(0)
        if fault := node.fault():
            sys.exit(fault)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    roles: dict[str, Callable[..., None]] = {"head": head, "worker": worker}
    roles[sys.argv[1]](*sys.argv[2:])
