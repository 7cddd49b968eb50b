"""Reads the exporter's own file, which is the only source of the logins and health checks that it sends."""

import asyncio
import logging
import re
import subprocess
import sys
from typing import NamedTuple

import msgspec

from muster.installs import naming_what_is_missing
from muster_core.catalog.access import Access, Login, merged_access
from muster_core.catalog.endpoint import normalise
from muster_core.errors import BadInput, MusterError

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")
_NO_LOGIN = Login()

log = logging.getLogger(__name__)


class Server(NamedTuple):
    """Says what a scrape asks for. `name` selects a row whose login differs from the one that its URL gets.

    Targets with the same URL and login are one `Server`, so they share their checks and their pauses.
    """

    url: str
    name: str | None = None


class _Content(msgspec.Struct):
    """Holds what was read from the file, or the reason why it cannot be used."""

    servers: list[tuple[str, str, Access | None]] = []
    """The URL, name and access of each row."""
    notices: list[str] = []
    error: str = ""


class OwnList:
    """Holds the names and logins of the servers in a list or a client's config, if one is given."""

    def __init__(self, file: str | None) -> None:
        self._file = file
        self._access: dict[Server, Access | None] = {}
        self._named: dict[str, set[Server]] = {}
        self._reading = asyncio.Lock()

    async def load(self) -> None:
        """Read the file, or raise `BadInput` and keep what was read before.

        A process of its own does the reading and then ends, because the libraries that detect a file's
        encoding and format would hold on to 30 MB or more.
        """
        if self._file is None:
            return
        command = [sys.executable, "-P", "-m", __name__, self._file]
        async with self._reading:  # Otherwise an earlier reading could end last, and undo a later one.
            done = await asyncio.to_thread(subprocess.run, command, stdout=subprocess.PIPE, close_fds=False)
        if done.returncode:
            raise BadInput("The exporter's file could not be read.")
        content = msgspec.json.decode(done.stdout, type=_Content)
        if content.error:
            raise BadInput(content.error)
        for notice in content.notices:
            log.warning("%s", notice)
        self._access, self._named = {}, {}
        for url, name, access in content.servers:
            for server in (Server(url), Server(url, name)):
                self._access[server] = merged_access(self._access.get(server), access)
        first: dict[tuple[str, bytes], Server] = {}
        for server in self._access:  # A URL comes before its names.
            login = msgspec.json.encode(self.login_of(server), order="sorted")
            same = first.setdefault((server.url, login), server)
            if server.name is not None:
                self._named.setdefault(server.name, set()).add(same)

    def find(self, target: str) -> Server:
        """Return the server for a scrape's target, which is a URL or a name in the file.

        As in blackbox_exporter, a URL without a scheme gets http://. Raises `BadInput` for any other target.
        """
        if _SCHEME.match(target):
            return Server(normalise(target))
        if target not in self._named:
            return Server(normalise(f"http://{target}"))
        server, *others = self._named[target]
        if others:
            raise BadInput("several servers in the exporter's file have that name, so give the URL")
        return server

    def login_of(self, server: Server) -> Login | None:
        """Return the login and health check that the file gives for exactly this URL or name."""
        access = self._access.get(server)
        return access.login if access and access.login != _NO_LOGIN else None


def _read(file: str) -> _Content:
    """Read the file, and refuse all of it if one row is wrong.

    That row's server would otherwise be checked without its login, and would pass merely by asking for one.
    """
    from dispatcher.catalog.files.reading import read_file

    try:
        with naming_what_is_missing():
            source = read_file(file)
    except MusterError as error:
        return _Content(error=str(error))
    if source.problems:
        return _Content(error=f"Cannot use {source.title}: {'; '.join(source.problems[:5])}.")
    if not source.entries:
        return _Content(error=f"There is no server with a URL in {source.title}.")
    servers = [(entry.url, entry.name, entry.access) for entry in source.entries]
    return _Content(servers, [f"In {source.title}, {notice}" for notice in source.notices])


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_read(sys.argv[1])))
