"""Every use of a private part of Ray. This is the file to check when Ray's pinned version moves."""

import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

from ray._common.network_utils import parse_address
from ray._common.usage.usage_lib import get_cluster_metadata
from ray._private import ray_constants, services, utils
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.core.generated.gcs_pb2 import GcsNodeInfo  # type: ignore[attr-defined]


def without_uv_environment() -> AbstractContextManager[object]:
    """Under `uv run`, Ray would copy the working directory and build workers a new environment."""
    return patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)


@contextmanager
def without_signal_handlers() -> Iterator[None]:
    """`ray.init` would take SIGTERM over, in Python and in C++, and never give it back."""
    with (
        patch.object(utils, "set_sigterm_handler"),
        patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        yield


def without_api_server() -> AbstractContextManager[object]:
    """A `with` in which a new head starts no API server.

    With the dashboard off, that server only gathers usage statistics, and asks cloud metadata
    addresses for them even when they are disabled. No option turns it off.
    """
    return patch.object(Node, "start_api_server", lambda *_, **__: None)


def without_reaper() -> AbstractContextManager[object]:
    """A `with` in which Ray starts no process to end the others after this one.

    Off Linux it does, and first moves this process to a group of its own, which a terminal's Ctrl-C
    then misses if the command was started by another, such as `make`.
    """
    return patch.object(Node, "start_reaper_process", lambda _: None)


def on_loopback() -> AbstractContextManager[object]:
    """This process's Ray read its switch for "this machine only" when it was imported."""
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def processes_started_by(popen: Callable[..., Any]) -> AbstractContextManager[object]:
    """A `with` in which Ray starts its servers and agents through `popen`."""
    return patch.object(services, "ConsolePopen", popen)


def head_address(address: str) -> tuple[str, str, int]:
    """What `HOST:PORT` or `auto` stands for: the whole address, its host and its port."""
    whole = services.canonicalize_bootstrap_address(address) or address
    host, port = parse_address(whole)
    return whole, host, int(port)


def address_towards(peer: str) -> str:
    """Of this machine's addresses, the one that leads to `peer`, given as `HOST:PORT`."""
    return services.get_node_ip_address(peer)


def local_node_ids() -> set[str]:
    return set(services.find_node_ids())


class HeadClient:
    """Asks a running head about its cluster, without joining it. Connecting has no timeout."""

    def __init__(self, address: str) -> None:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        self._client = GcsClient(address=address)

    def check_versions(self) -> None:
        """Raise `RuntimeError` if the cluster has another Ray or Python."""
        if versions := get_cluster_metadata(self._client):
            utils.check_version_info(versions, socket.gethostname())

    def live_nodes(self, timeout: float) -> dict[str, dict[str, float]]:
        """The resources of each node, by its id."""
        alive = GcsNodeInfo.GcsNodeState.ALIVE
        found = self._client.get_all_node_info(timeout=timeout, state_filter=alive)
        return {node.node_id.hex(): dict(node.resources_total) for node in found.values()}


def check_token(jobs_client: Any, timeout: float) -> None:
    """A Jobs server tells its version without a token, and listing its jobs would fetch all."""
    jobs_client._do_request("GET", "/api/jobs/none", timeout=timeout)


class RayNode:
    """One node's processes, on ports that the system chooses. It is a head if it joins none."""

    def __init__(self, **options: Any) -> None:
        params = RayParams(**options)
        with without_api_server():
            self._node = Node(params, head=params.gcs_address is None, shutdown_at_exit=False)
        self.head_address: str = self._node.gcs_address

    def cluster_size(self) -> int:
        return len(self._node.get_gcs_client().get_all_node_info())

    def fault(self) -> str | None:
        """What to say if one of its processes has ended."""
        dead = self._node.dead_processes()
        return f"Ray's {dead[0][0]} on {self._node.node_ip_address} has ended." if dead else None

    def stop(self) -> None:
        self._node.kill_all_processes(check_alive=False, allow_graceful=True)
