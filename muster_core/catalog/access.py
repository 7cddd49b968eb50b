"""Describes what the operator can attach to a listed URL: a login, a health check, regions and privacy."""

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


class Secret(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    """A base for structs that hold secrets. Its `repr` shows no fields, so that logs cannot leak them."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class OAuthClient(Secret, frozen=True):
    id: str
    secret: str
    token_url: str
    scope: str = ""


class Token(Secret, frozen=True):
    """An OAuth access token, which checks reuse until `ends_at`."""

    value: str
    client: str
    """A digest of the OAuth client that got the token. If the client changes, a new token is requested at
    once. It is empty for the token of a sign-in, which only the dispatcher can replace.
    """
    ends_at: float
    last_chance: bool = False
    """Whether a sign-in was refreshed after a refusal, so that one more refusal counts against the server."""


class Login(Secret, frozen=True):
    """The credentials that a worker sends to a server, and the tool that it calls as a health check."""

    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    signed_in: bool = False
    """Whether the operator has signed in with `muster login`. The job then carries the access token."""
    url_key: bool = False
    """Whether the URL is known to hold a key, as opposed to an id that only looks like a key."""
    tool: str = ""
    arguments: dict[str, Any] = {}

    @property
    def sends_authorization(self) -> bool:
        """Whether the list's own credentials fill the Authorization header, which a sign-in needs too."""
        return bool(self.oauth) or "authorization" in map(str.lower, self.headers)

    @property
    def has_credentials(self) -> bool:
        """Whether any credential is sent. A header such as `X-Region: eu` is not a credential.

        If a credential is sent and the server still asks for a login, then the server has refused the
        credential.
        """
        has_key = self.url_key or any(is_secret(*header) for header in self.headers.items())
        return bool(self.oauth or self.signed_in or has_key)


class Access(Secret, frozen=True):
    """The login, the regions and the privacy that one row of the operator's list gives an endpoint."""

    login: Login = Login()
    regions: tuple[str, ...] = ()
    """The regions that may check the endpoint. An empty tuple allows all regions."""
    public: bool | None = None
    """The row's `public` value, or None if the row does not say."""
    from_config: bool = False
    """Whether the row came from a client's config file. Such rows are private unless they say otherwise."""

    @property
    def private(self) -> bool:
        return self.always_private or (self.from_config and not self.public)

    @property
    def always_private(self) -> bool:
        """Whether the endpoint stays private even if another row declares it public.

        That is so if this row says `public: no`, or if it does not say and sends any header or credential.
        """
        sends_more = bool(self.login.headers) or self.login.has_credentials
        return sends_more if self.public is None else not self.public


def merged_access(one: Access | None, other: Access | None) -> Access | None:
    """Combine the logins, allowed regions and privacy of two rows that list the same endpoint.

    The row with credentials supplies the login and any regions. The result is private if either row says
    `public: no`, or sends a header or credential without saying `public: yes`.
    """
    if not (one and other):
        return one or other
    first, second = sorted((one, other), key=lambda row: not (row.login.headers or row.login.oauth))
    check = first.login if first.login.tool else second.login
    signed_in = (one.login.signed_in or other.login.signed_in) and not first.login.sends_authorization
    login = msgspec.structs.replace(
        first.login, tool=check.tool, arguments=check.arguments, signed_in=signed_in
    )
    public = False if one.always_private or other.always_private else one.public or other.public
    regions, from_config = first.regions or second.regions, one.from_config or other.from_config
    return Access(login=login, regions=regions, public=public, from_config=from_config)


def checked_headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Return the pairs as valid HTTP headers, or raise `BadInput` without quoting a name or value."""
    for name, value in pairs:
        if not HEADER_NAME.fullmatch(name):
            raise BadInput("write each header as Name: value")
        if not value or (name.lower() == "authorization" and _BARE_SCHEME.fullmatch(value)):
            raise BadInput("a header has no value, or no token after Bearer or Basic: fill it in")
        if not HEADER_VALUE.fullmatch(value):
            raise BadInput("a header holds a line break, or a character that is not ASCII")
    if len({name.lower() for name, _ in pairs}) < len(pairs):
        raise BadInput("two headers have the same name: keep only one of them")
    return dict(pairs)
