"""Holds the servers and the problems that were read from one file, registry or pipe.

The URLs here still contain their secrets. They are masked when they are written to the store.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from dispatcher.catalog.files.labels import Labels, read_labels
from dispatcher.catalog.files.pasted import flaw, unwrapped
from dispatcher.catalog.files.watch_cells import read_interval, read_slow_limit
from muster_core.catalog.access import Access, Login
from muster_core.catalog.endpoint import normalise
from muster_core.catalog.listing import Tier
from muster_core.catalog.masking import basic_credentials, has_named_key
from muster_core.errors import BadInput
from muster_core.text import printable

Kind = Literal["file", "registry", "pipe"]

MAX_NAME_LENGTH = 512
MAX_PROBLEMS_KEPT = 100
_TIERS: dict[str, Tier] = {"": "standard", "standard": "standard", "slow": "slow"}
# Matches the invisible joiners that many emoji and Persian words need.
_JOINER = re.compile(r"(?<=[^ -~])([\u200c\u200d])(?=[^ -~])")


class Entry(msgspec.Struct, gc=False):
    """One usable row of a list of servers. `name` and `provider` are empty if the row does not give them."""

    url: str
    name: str = ""
    tier: Tier = "standard"
    provider: str = ""
    labels: Labels | None = ()
    """The row's labels, or None if they could not be read, in which case the stored labels are kept."""
    access: Access | None = None
    every: int = 0
    """The seconds between checks that the row asks for, or 0."""
    slower_than_ms: int = 0


class Published(msgspec.Struct, gc=False):
    """Holds a registry's entry for the latest version of one server.

    `first_at` is the earliest time at which any version of the server was published.
    """

    first_at: datetime | None = None
    entry: bytes = b""
    remotes: list[tuple[str, str, str]] = []
    """Each usable remote, as its URL as written, its normalised URL and its transport."""


@dataclass
class Source:
    """A list of servers, which a reader fills row by row and `sync` then compares with the catalog."""

    name: str
    """A file's full path, a registry's masked URL, `registry`, or `-` for a pipe. The name holds no secret.
    """
    kind: Kind
    secret_url: str | None = field(default=None, repr=False)
    """A registry's real URL, if its name has a secret masked."""
    verbatim: bool = False
    """Whether to accept URLs with placeholders or stray punctuation, so that such a URL can be removed."""
    every: int | None = None
    """The interval for rows that give none, or 0 for the ordinary rounds. With None, a file keeps its own."""
    entries: list[Entry] = field(default_factory=list, repr=False)
    spared: set[str] = field(default_factory=set, repr=False)
    """The URLs of rows with mistakes. Their listings are kept, so that a typo does not stop a server's
    checks.
    """
    spared_names: set[str] = field(default_factory=set, repr=False)
    """The names of config entries with mistakes. They are kept by name, because their URLs may be unreadable.
    """
    problems: list[str] = field(default_factory=list)
    problem_count: int = 0
    notices: list[str] = field(default_factory=list)
    """Messages about things that were ignored without losing a row, such as an unknown column."""
    published: dict[str, Published] = field(default_factory=dict, repr=False)
    templates: int = 0
    """The number of registry URLs that were skipped because they hold a placeholder with no default."""
    failure: str = ""
    """Why a registry's download stopped before the last page, or "" if the download finished."""
    retry_after: float = 0

    @property
    def urls(self) -> Iterator[str]:
        return (entry.url for entry in self.entries)

    @property
    def whole(self) -> bool:
        """Return whether the whole list was read, so that a server missing from it can be taken as removed.

        A failed download is incomplete, and piped input only ever adds servers.
        """
        return self.kind != "pipe" and not self.failure

    @property
    def title(self) -> str:
        return "standard input" if self.kind == "pipe" else printable(self.name)

    def add(
        self, place: str, url: str, name: str = "", tier: str = "", provider: str = "", labels: str = ""
    ) -> None:
        """Add one row's server to this list, or record why the row is unusable.

        Messages never quote a cell, because the cell may hold a secret.
        """
        try:
            url = normalise(url)
        except BadInput as error:
            self.note(place, str(error))
            return
        if tier.lower() not in _TIERS:
            self.refuse(place, url, "the tier must be standard or slow")
        elif max(len(name), len(provider)) > MAX_NAME_LENGTH:
            self.refuse(place, url, f"a name or provider is longer than {MAX_NAME_LENGTH} characters")
        else:
            read = self._labels(place, labels) if labels else ()
            self.entries.append(Entry(url, _tidy(name), _TIERS[tier.lower()], _tidy(provider).lower(), read))

    def record_of(self, name: str) -> Published:
        """Return the registry's record for a server name, creating an empty record if there is none."""
        return self.published.setdefault(_tidy(name), Published())

    def _labels(self, place: str, cell: str) -> Labels | None:
        """Parse a row's `labels` cell, such as `team=search`.

        If the cell has a mistake, keep a notice for the user and return None, so that the server is still
        checked.
        """
        try:
            return read_labels(cell)
        except BadInput as error:
            self.notify(f"{place}: its labels are ignored, and any that it had stay: {error}.")
            return None

    def add_pasted(
        self,
        place: str,
        url: str,
        *cells: str,
        access: Access | None = None,
        every: str = "",
        slower_than: str = "",
    ) -> None:
        """Add a row that a person wrote, after looking for pasting mistakes in its URL.

        `cells` are the name, tier, provider and labels, as for `add`.
        """
        url = unwrapped(url)
        if not self.verbatim and (problem := flaw(url)):
            self.refuse(place, url, problem)
            return
        count = len(self.entries)
        self.add(place, url, *cells)
        if len(self.entries) == count:
            return
        entry = self.entries[-1]
        try:
            entry.every = read_interval(every) if every else 0
            entry.slower_than_ms = read_slow_limit(slower_than) if slower_than else 0
            if access or "?" in url or "@" in url:
                entry.access = _for_url(access or Access(), entry.url)
        except BadInput as error:
            self.refuse(place, self.entries.pop().url, str(error))

    def refuse(self, place: str, url: str, problem: str, name: str = "") -> None:
        """Record a problem with a row, and keep the row's server in the catalog if it is already there.

        Otherwise a typo would look as if the server had been removed from the list.
        """
        if name:
            self.spared_names.add(_tidy(name))
        with suppress(BadInput):
            self.spared.add(normalise(unwrapped(url)))
        self.note(place, problem)

    def note(self, place: str, problem: str) -> None:
        """Count an unusable row, and keep the message for the first `MAX_PROBLEMS_KEPT` such rows."""
        self.problem_count += 1
        if len(self.problems) < MAX_PROBLEMS_KEPT:
            self.problems.append(f"{place}: {problem}")

    def notify(self, notice: str) -> None:
        """Keep a message about something that was ignored, such as an unknown column."""
        if len(self.notices) < MAX_PROBLEMS_KEPT:
            self.notices.append(notice)


def _for_url(access: Access, url: str) -> Access | None:
    """Raise `BadInput` if a row's login conflicts with its URL, as when both hold credentials.

    Otherwise return `access` with a note of whether the URL holds an API key, or None if the row has no
    login, regions or privacy to store.
    """
    login: Login = access.login
    ways = [basic_credentials(url), login.oauth, "authorization" in map(str.lower, login.headers)]
    if sum(map(bool, ways)) > 1:
        raise BadInput("give only one of user info in the URL, an Authorization header and OAuth")
    if login.oauth and login.oauth.token_url.startswith("http:") and url.startswith("https:"):
        raise BadInput("oauth_token_url must be https, as the server's URL is")
    access = replace(access, login=replace(login, url_key=has_named_key(url)))
    return None if access == Access() else access


def _tidy(text: str) -> str:
    """Collapse white space and escape invisible characters, except joiners that a script or emoji needs."""
    text = " ".join(text.split())
    return "".join(part if odd % 2 else printable(part) for odd, part in enumerate(_JOINER.split(text)))
