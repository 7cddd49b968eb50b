"""What was read from one file or registry. Its URLs are real: they are masked on the way to the store."""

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
# Invisible, but part of the spelling of many emoji and of Persian words.
_JOINER = re.compile(r"(?<=[^ -~])([\u200c\u200d])(?=[^ -~])")


class Entry(msgspec.Struct, gc=False):
    """The name and the provider are empty where the source gives none."""

    url: str
    name: str = ""
    tier: Tier = "standard"
    provider: str = ""
    labels: Labels | None = ()
    """None where they could not be read: the listing then keeps those that it has."""
    access: Access | None = None


class Published(msgspec.Struct, gc=False):
    """What a registry says of one name. An older version gives only its date."""

    first_at: datetime | None = None
    entry: bytes = b""
    remotes: list[tuple[str, str, str]] = []
    """Each usable one: its URL as written, its endpoint and its transport."""


@dataclass
class Source:
    name: str
    """Public: a file's full path, a registry's masked URL, `registry` or `-`."""
    kind: Kind
    secret_url: str | None = field(default=None, repr=False)
    """A registry's real URL, where it differs from its name."""
    verbatim: bool = False
    """Whether a URL counts even with a placeholder or stray punctuation, as one to be removed does."""
    entries: list[Entry] = field(default_factory=list, repr=False)
    spared: set[str] = field(default_factory=set, repr=False)
    """The URLs of bad rows. A slip in a row must not retire what the catalog has under its URL."""
    spared_names: set[str] = field(default_factory=set, repr=False)
    """Those of a config's bad entries, whose URL may lack a variable."""
    problems: list[str] = field(default_factory=list)
    problem_count: int = 0
    notices: list[str] = field(default_factory=list)
    """What was left out without being wrong: columns, labels, tables and sheets."""
    published: dict[str, Published] = field(default_factory=dict, repr=False)
    templates: int = 0
    """Registry URLs that were skipped for a placeholder that has no default."""
    failure: str = ""
    """Why a walk ended before the last page."""
    retry_after: float = 0

    @property
    def urls(self) -> Iterator[str]:
        return (entry.url for entry in self.entries)

    @property
    def whole(self) -> bool:
        """Whether a listing that is missing here has left the source. A pipe holds another list each time."""
        return self.kind != "pipe" and not self.failure

    @property
    def title(self) -> str:
        return "standard input" if self.kind == "pipe" else printable(self.name)

    def add(
        self, place: str, url: str, name: str = "", tier: str = "", provider: str = "", labels: str = ""
    ) -> None:
        """Take a row, or note why not. No message repeats a cell, which may hold a secret."""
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
        return self.published.setdefault(_tidy(name), Published())

    def _labels(self, place: str, cell: str) -> Labels | None:
        """A slip in a label must not keep a server from being checked."""
        try:
            return read_labels(cell)
        except BadInput as error:
            self.notify(f"{place}: its labels are ignored, and any that it had stay: {error}.")
            return None

    def add_pasted(self, place: str, url: str, *cells: str, access: Access | None = None) -> None:
        """Take a row that a person wrote, and can correct. `cells` are as for `add`."""
        url = unwrapped(url)
        if not self.verbatim and (problem := flaw(url)):
            self.refuse(place, url, problem)
            return
        count = len(self.entries)
        self.add(place, url, *cells)
        if len(self.entries) > count and (access or "?" in url or "@" in url):
            try:
                self.entries[-1].access = _for_url(access or Access(), self.entries[-1].url)
            except BadInput as error:
                self.refuse(place, self.entries.pop().url, str(error))

    def refuse(self, place: str, url: str, problem: str, name: str = "") -> None:
        if name:
            self.spared_names.add(_tidy(name))
        with suppress(BadInput):
            self.spared.add(normalise(unwrapped(url)))
        self.note(place, problem)

    def note(self, place: str, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MAX_PROBLEMS_KEPT:
            self.problems.append(f"{place}: {problem}")

    def notify(self, notice: str) -> None:
        if len(self.notices) < MAX_PROBLEMS_KEPT:
            self.notices.append(notice)


def _for_url(access: Access, url: str) -> Access | None:
    login: Login = access.login
    ways = [basic_credentials(url), login.oauth, "authorization" in map(str.lower, login.headers)]
    if sum(map(bool, ways)) > 1:
        raise BadInput("give only one of user info in the URL, an Authorization header and OAuth")
    if login.oauth and login.oauth.token_url.startswith("http:") and url.startswith("https:"):
        raise BadInput("oauth_token_url must be https, as the server's URL is")
    access = replace(access, login=replace(login, url_key=has_named_key(url)))
    return None if access == Access() else access


def _tidy(text: str) -> str:
    text = " ".join(text.split())
    return "".join(part if odd % 2 else printable(part) for odd, part in enumerate(_JOINER.split(text)))
