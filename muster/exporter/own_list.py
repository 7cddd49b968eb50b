"""Reads the exporter's own file, which is the only source of the logins and health checks that it sends."""

import logging
import re

from muster_core.catalog.access import Access, Login, merged_access
from muster_core.catalog.endpoint import normalise
from muster_core.errors import BadInput

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")

log = logging.getLogger(__name__)


class OwnList:
    """Holds the names and logins of the servers in a list or a client's config, if one is given."""

    def __init__(self, file: str | None) -> None:
        self._file = file
        self._access: dict[str, Access | None] = {}
        self._urls_by_name: dict[str, set[str]] = {}
        self.load()

    def load(self) -> None:
        """Read the file, or raise `BadInput` and keep what was read before.

        One wrong row refuses the whole file. That row's server would otherwise be checked without its login,
        and would pass merely by asking for one.
        """
        if self._file is None:
            return
        from dispatcher.catalog.files.reading import read_file  # Its libraries take several megabytes.

        source = read_file(self._file)
        if source.problems:
            raise BadInput(f"Cannot use {source.title}: {'; '.join(source.problems[:5])}.")
        if not source.entries:
            raise BadInput(f"There is no server with a URL in {source.title}.")
        for notice in source.notices:
            log.warning("In %s, %s", source.title, notice)
        self._access, self._urls_by_name = {}, {}
        for entry in source.entries:
            self._access[entry.url] = merged_access(self._access.get(entry.url), entry.access)
            self._urls_by_name.setdefault(entry.name, set()).add(entry.url)

    def url_of(self, target: str) -> str:
        """Return the normalised URL for a scrape's target, which is a URL or a name in the file.

        As in blackbox_exporter, a URL without a scheme gets http://. Raises `BadInput` for any other target.
        """
        if _SCHEME.match(target):
            return normalise(target)
        url, *others = self._urls_by_name.get(target) or [normalise(f"http://{target}")]
        if others:
            raise BadInput("several servers in the exporter's file have that name, so give the URL")
        return url

    def login_of(self, url: str) -> Login | None:
        """Return the login and health check that the file gives for exactly this URL."""
        access = self._access.get(url)
        return access.login if access and access.login != _NO_LOGIN else None


_NO_LOGIN = Login()
