"""Run a command on a cluster's head through Ray's Jobs API, and follow it."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from ray.exceptions import RayError
from ray.job_submission import JobStatus, JobSubmissionClient

from plansweep.errors import ClusterError, InputError
from plansweep.platform.ray import internals
from plansweep.platform.ray.actor import write_files
from plansweep.platform.ray.attached import ANSWER_SECONDS, require_listener, within_seconds

_PORTS = {"http": 80, "https": 443}
_FAILURES = (OSError, RuntimeError, ValueError, KeyError, RayError)
_POLL_SECONDS, _POLL_SPACING, _OUTAGE_SECONDS = 1.0, 10, 60.0


class JobsServer:
    def __init__(self, url: str) -> None:
        self.url = url
        for chatty in "dashboard_sdk", "job.sdk":
            logging.getLogger(f"ray.dashboard.modules.{chatty}").setLevel(logging.WARNING)
        require_listener(f"--address {url}", *_host_and_port(url))
        # Ray would let either of these overrule the address that was asked for.
        unset = {"RAY_ADDRESS": "", "RAY_API_SERVER_ADDRESS": ""}
        with patch.dict(os.environ, unset), self._explained(InputError, "is no Jobs server to use"):
            self._client = within_seconds(lambda: JobSubmissionClient(url))
            internals.check_token(self._client, ANSWER_SECONDS)

    def submit(self, command: str, files: Mapping[str, bytes]) -> str:
        """Start a shell command in a temporary folder that holds `files`. Returns the job's id."""
        with (
            tempfile.TemporaryDirectory() as folder,
            self._explained(InputError, "refused the job"),
        ):
            write_files(Path(folder), files)
            return self._client.submit_job(entrypoint=command, runtime_env={"working_dir": folder})

    def follow(self, job: str) -> bool:
        """Print the job's log until it ends, and return whether it succeeded.

        It asks again and again, since proxies close Ray's stream of the log once that is idle.
        """
        shown, answered = 0, time.monotonic()
        with self._explained(ClusterError, f"was lost, though job {job} may still be running"):
            while True:
                asked = time.monotonic()
                try:
                    info, log = self._client.get_job_info(job), self._client.get_job_logs(job)
                except _FAILURES:
                    if time.monotonic() - answered > _OUTAGE_SECONDS:
                        raise
                    time.sleep(_POLL_SECONDS)
                    continue
                print(log[shown:], end="", flush=True)
                shown, answered = max(shown, len(log)), time.monotonic()
                if info.status.is_terminal():
                    break
                # Each answer holds the whole log, so a long one is asked for less often.
                time.sleep(max(_POLL_SECONDS, _POLL_SPACING * (answered - asked)))
        if info.status != JobStatus.SUCCEEDED:
            reason = (info.message or "").partition(", last available logs")[0]
            print(f"Job {job} is {info.status}. {reason}", file=sys.stderr)
        return info.status == JobStatus.SUCCEEDED

    @contextmanager
    def _explained(self, kind: type[Exception], event: str) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            reason = " ".join(str(error).split()) or "it does not answer"
            raise kind(f"{self.url} {event}: {reason}") from None


def _host_and_port(url: str) -> tuple[str, int]:
    if "@" in url or "?" in url:
        raise InputError(
            "--address must not hold credentials, since it is shown and stored. Ray's token goes "
            "in ~/.ray/auth_token, or in RAY_AUTH_TOKEN."
        )
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    raise InputError(f"--address {url} must be the dashboard's URL, such as http://HOST:8265.")
