"""Reads what a server's registry says about it: its purpose, its source code, its version and its headers."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from analytics.site.search import DECLARED_PUBLIC
from analytics.site.server.subject import Subject
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import without_keys
from muster_core.catalog.remotes import OFFICIAL_META, Remote

_MOST_NAMES = 20
_WEB_ADDRESS = re.compile(r"https?://[!-~]+")


class Entry(NamedTuple):
    """Holds a server's latest registry entry. Every text is its publisher's own, and may be empty."""

    listing: str = ""
    title: str = ""
    description: str = ""
    version: str = ""
    repository: str = ""
    """The address of the source code. It is empty unless it is an http or https URL."""
    status: str = ""
    status_message: str = ""
    remotes: tuple[Any, ...] = ()

    def remote_at(self, url: str) -> dict[str, Any]:
        """Return what the entry declares for one URL, such as its transport and its headers."""
        for remote in self.remotes:
            with suppress(BadUrl, msgspec.ValidationError):
                if without_keys(normalise(msgspec.convert(remote, Remote).filled)) == without_keys(url):
                    return dict(remote)
        return {}


def entry_of(subject: Subject) -> Entry:
    """Return the registry entry of a named server, or of one of a URL's names, or else an empty entry."""
    data = subject.data
    rows = data.rows(
        "registry_entry",
        names=[subject.name] if subject.is_listing else data.names.get(subject.name, [])[:_MOST_NAMES],
        urls=[each.url for each in subject.endpoints],
        published=data.is_published,
        public_sources=[*DECLARED_PUBLIC],
    )
    if not rows:
        return Entry()
    row, whole = rows[0], None
    with suppress(ValueError, RecursionError):
        whole = msgspec.json.decode(row["entry"] or "")

    def text(value: Any) -> str:
        return (data.public(value.strip()) or "") if isinstance(value, str) else ""

    repository, remotes = text(row["repository"]), _member(whole, "server", "remotes")
    return Entry(
        listing=row["listing"],
        title=text(_member(whole, "server", "title")),
        description=text(_member(whole, "server", "description")),
        version=text(row["version"]),
        repository=repository if _WEB_ADDRESS.fullmatch(repository) else "",
        status=row["status"] or "",
        status_message=text(_member(whole, "_meta", OFFICIAL_META, "statusMessage")),
        remotes=tuple(remotes) if isinstance(remotes, list) else (),
    )


def _member(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
