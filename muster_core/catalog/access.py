"""What an operator's own row may add to a URL: credentials, a health check, and the regions that get them."""

import re
from typing import Any

import msgspec

from muster_core.catalog.detector import is_secret
from muster_core.errors import BadInput

SET_BY_THE_PROBE = {
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "mcp-method",
    "mcp-protocol-version",
    "mcp-session-id",
    "origin",
    "transfer-encoding",
    "user-agent",
}
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
HEADER_VALUE = re.compile(r"[\t -~]+")
_BARE_SCHEME = re.compile(r"bearer|basic|token", re.IGNORECASE)


class _Secret(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class OAuthClient(_Secret, frozen=True):
    id: str
    secret: str
    token_url: str
    scope: str = ""


class Token(_Secret, frozen=True):
    value: str
    client: str
    """A digest of the client that it was issued to, so that a new secret is tried at once."""
    ends_at: float


class Login(_Secret, frozen=True):
    """All of it that a worker is told."""

    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    url_key: bool = False
    """Whether the URL surely holds a key, and not just some id."""
    tool: str = ""
    arguments: dict[str, Any] = {}

    @property
    def has_credentials(self) -> bool:
        """Whether a server that asks for a login has refused one. `X-Region: eu` is no login."""
        return bool(self.oauth or self.url_key) or any(is_secret(*header) for header in self.headers.items())


class Access(_Secret, frozen=True):
    login: Login = Login()
    regions: tuple[str, ...] = ()
    """Empty for all."""
    public: bool | None = None
    """As the row says."""
    from_config: bool = False
    """Whether it is an entry of a client's config."""

    @property
    def private(self) -> bool:
        return self.always_private or (self.from_config and not self.public)

    @property
    def always_private(self) -> bool:
        """Whether it stays private when another row says `public`. Any header may unlock something."""
        sends_more = bool(self.login.headers) or self.login.has_credentials
        return sends_more if self.public is None else not self.public


def merged_access(one: Access | None, other: Access | None) -> Access | None:
    """Of two rows for one endpoint. Credentials keep the regions of their own row, and private wins."""
    if not (one and other):
        return one or other
    first, second = sorted((one, other), key=lambda row: not (row.login.headers or row.login.oauth))
    check = first.login if first.login.tool else second.login
    login = msgspec.structs.replace(first.login, tool=check.tool, arguments=check.arguments)
    public = False if one.always_private or other.always_private else one.public or other.public
    regions, from_config = first.regions or second.regions, one.from_config or other.from_config
    return Access(login=login, regions=regions, public=public, from_config=from_config)


def checked_headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """No error quotes a name or a value, as either may be the secret."""
    for name, value in pairs:
        if not HEADER_NAME.fullmatch(name):
            raise BadInput("write each header as Name: value")
        if not value or (name.lower() == "authorization" and _BARE_SCHEME.fullmatch(value)):
            raise BadInput("a header has no value, or no token")
        if not HEADER_VALUE.fullmatch(value):
            raise BadInput("a header holds a line break, or a character that is not ASCII")
    if len({name.lower() for name, _ in pairs}) < len(pairs):
        raise BadInput("two headers have the same name")
    return dict(pairs)
