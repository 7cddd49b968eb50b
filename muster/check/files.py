"""The servers that a list or a client's config names."""

from pathlib import Path

from dispatcher.catalog.files.client_configs import ConfiguredServer, RemoteServer, UnusableServer
from dispatcher.catalog.files.reading import read_client_config, read_file
from muster_core.errors import BadInput
from muster_core.text import printable


def servers_in(given: str) -> list[ConfiguredServer]:
    # A pipe can be read only once.
    servers = read_client_config(given) if Path(given).is_file() else None
    if servers is None:
        source = read_file(given)
        servers = [
            RemoteServer(name, url) for name, url in dict.fromkeys((e.name, e.url) for e in source.entries)
        ]
        for place, _, problem in (each.partition(": ") for each in source.problems):
            servers.append(UnusableServer(place, problem))
    if not servers:
        raise BadInput(f"There is no server in {printable(given)}.")
    return servers


def pick(servers: list[ConfiguredServer], name: str) -> ConfiguredServer:
    named = [server for server in servers if server.name == name]
    if len(named) != 1:
        names = ", ".join(dict.fromkeys(printable(server.name) for server in servers[:30] if server.name))
        raise BadInput(f"--server must name exactly one server of the file. It has: {names or 'no names'}.")
    return named[0]


def is_for_desktop(given: str) -> bool:
    return Path(given).name == "claude_desktop_config.json"
