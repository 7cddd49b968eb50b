"""Reads the servers that a list of URLs or an MCP client's config names."""

from dataclasses import dataclass
from pathlib import Path

from dispatcher.catalog.files.client_configs import ConfiguredServer, RemoteServer, UnusableServer
from dispatcher.catalog.files.reading import read_client_config, read_file
from dispatcher.catalog.sources.source import Entry
from muster_core.catalog.access import SET_BY_THE_PROBE, Login
from muster_core.errors import BadInput
from muster_core.text import printable


@dataclass(frozen=True)
class ListedServer(RemoteServer):
    """Describes a server that was read from a file of URLs, such as a CSV file.

    `login` is set if the server's row also gives an OAuth client, or a tool to call as a health check.
    """

    login: Login | None = None


def servers_in(given: str) -> list[ConfiguredServer]:
    """Return every server in the file, including those whose entry cannot be used."""
    # A pipe can be read only once, so only a real file is first tried as a client's config.
    servers = read_client_config(given) if Path(given).is_file() else None
    if servers is None:
        source = read_file(given)
        listed = {(entry.name, entry.url): entry for entry in source.entries}
        servers = [_server_of(entry) for entry in listed.values()]
        for place, _, problem in (each.partition(": ") for each in source.problems):
            servers.append(UnusableServer(place, problem))
    if not servers:
        raise BadInput(f"There is no server in {printable(given)}. Give a list of URLs or a client's config.")
    return servers


def _server_of(entry: Entry) -> ListedServer:
    login = entry.access.login if entry.access else Login()
    return ListedServer(entry.name, entry.url, login.headers, login if login.oauth or login.tool else None)


def login_of(server: RemoteServer) -> Login | None:
    """Return the OAuth client and the health-check tool that a file of URLs gives for this server.

    Return None if the server's row gives neither, or if the server comes from an MCP client's config.
    """
    return server.login if isinstance(server, ListedServer) else None


def header_lines(server: RemoteServer) -> list[str]:
    """Return the server's headers as "Name: value" lines, leaving out any that the probe sets itself."""
    return [
        f"{name}: {value}" for name, value in server.headers.items() if name.lower() not in SET_BY_THE_PROBE
    ]


def pick(servers: list[ConfiguredServer], name: str) -> ConfiguredServer:
    """Return the server that --server names, or raise BadInput unless exactly one has that name."""
    named = [server for server in servers if server.name == name]
    if len(named) != 1:
        names = ", ".join(dict.fromkeys(printable(server.name) for server in servers[:30] if server.name))
        raise BadInput(f"--server must name exactly one server of the file. It has: {names or 'no names'}.")
    return named[0]


def is_for_desktop(given: str) -> bool:
    """Return whether the file is a desktop app's config, whose commands run without the shell's variables."""
    return Path(given).name == "claude_desktop_config.json"
