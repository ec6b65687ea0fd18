"""Start the dashboard's server, on loopback and with nothing that reaches another host."""

import json
from pathlib import Path
from typing import NamedTuple

from plansweep.errors import InputError
from plansweep.sweeps.results.filters import parse_filters, scope_of
from plansweep.sweeps.results.snapshot import open_store

# Given as flags, these outrank the user's own Streamlit config and environment.
_OPTIONS = {
    "server.address": "127.0.0.1",
    "browser.serverAddress": "127.0.0.1",
    # A page of another site must not read results, not even by pointing its name at loopback.
    "server.allowedHosts": ["127.0.0.1", "localhost"],
    "server.enableCORS": True,
    "browser.gatherUsageStats": False,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "global.developmentMode": False,
    "runner.magicEnabled": False,
    # A full collection after each run would cost more than the run, in a large folder.
    "runner.postScriptGC": False,
    "logger.level": "warning",
    "client.toolbarMode": "minimal",
    "client.showErrorLinks": False,
    "theme.base": "light",
    "theme.primaryColor": "#332288",
    "theme.font": "Helvetica, Arial, sans-serif",
    "theme.baseFontSize": 14,
}


class Request(NamedTuple):
    """The command's arguments, which every visitor's page starts from. `Analysis` has the like."""

    out: str
    filters: list[str]
    pool: list[str]
    config_dir: str | None
    columns: list[str]
    rank: str | None
    names: dict[str, str]


def serve(request: Request, port: int | None) -> None:
    """Serve until interrupted."""
    if port is not None and not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    open_store(request.out, missing_ok=True)
    scope_of(parse_filters(request.filters))
    from streamlit import net_util
    from streamlit.web import bootstrap

    # When another site's page tries to connect, Streamlit asks hosts on the internet for this
    # machine's addresses, to compare with the page's. No option stops that.
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
    options = _OPTIONS | {"server.port": port}
    arguments = [json.dumps(request)]
    bootstrap.load_config_options(options)
    bootstrap.run(str(Path(__file__).with_name("script.py")), False, arguments, options)
