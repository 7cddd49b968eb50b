"""Adds the remote servers in an MCP client's config to a list of servers to check.

Servers that run as local commands are skipped with a notice.
"""

from dispatcher.catalog.files.access_cells import usable_headers
from dispatcher.catalog.files.client_configs import (
    ConfiguredServer,
    LocalServer,
    RemoteServer,
    UnusableServer,
)
from dispatcher.catalog.sources.source import Source
from muster_core.catalog.access import Access, Login
from muster_core.errors import BadInput
from muster_core.text import printable


def add_servers(source: Source, servers: list[ConfiguredServer]) -> None:
    for server in servers:
        place = f"server {printable(server.name[:80])}"
        if isinstance(server, UnusableServer) and server.disabled:
            source.notify(f"{place}: skipped, since {server.problem}.")
        elif isinstance(server, LocalServer) or (isinstance(server, UnusableServer) and server.local):
            source.notify(f"{place}: skipped, since it is a local command, which the fleet never runs.")
        elif isinstance(server, RemoteServer):
            if server.left_out:
                names = printable(", ".join(server.left_out)[:200])
                source.notify(f"{place}: it is checked without these headers, which have no value: {names}.")
            _add(source, place, server)
        elif server.prompted:
            source.notify(f"{place}: it is checked without its headers. {server.problem}.")
            _add(
                source, place, RemoteServer(server.name, server.url, public=server.public, watch=server.watch)
            )
        else:
            source.refuse(place, server.url, server.problem, server.name)


def _add(source: Source, place: str, server: RemoteServer) -> None:
    try:
        login = Login(headers=usable_headers([*server.headers.items()]))
    except BadInput as error:
        source.refuse(place, server.url, str(error))
    else:
        access = Access(login=login, public=server.public, from_config=True)
        source.add_pasted(place, server.url, server.name, access=access, **server.watch)
