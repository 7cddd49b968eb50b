"""Describes a sign-in, which is a login that the operator made in a browser with `muster login`."""

import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

from muster_core.catalog.access import Secret


class Grant(Secret, frozen=True):
    """The tokens that an authorization server has issued, and all that is needed to refresh them."""

    token_url: str
    resource: str
    client_id: str
    client_secret: str = ""
    auth_method: str = "none"
    refresh_token: str = ""
    access_token: str = ""
    issued_at: float = 0
    lifetime: int | None = None
    """The seconds for which the access token is valid, or None if the authorization server did not say."""

    @property
    def ends_at(self) -> float:
        return self.issued_at + (2**32 if self.lifetime is None else self.lifetime)


class Refresh(NamedTuple):
    """The result of trying to refresh a grant."""

    grant: Grant
    """The grant to keep. It may hold a new refresh token even if there is a problem."""
    problem: str = ""
    ended: bool = False
    """Whether the authorization server has refused the grant for good."""


class SignIn(Secret, frozen=True):
    """The operator's sign-in to one endpoint. The table `sign_ins` explains the fields."""

    url: str
    signed_in_at: int
    grant: Grant
    revision: int = 0
    state: Literal["active", "refreshing", "ended"] = "active"
    problem: str = ""
    since: int = 0
    public: bool = False

    @property
    def version(self) -> tuple[int, int]:
        return self.signed_in_at, self.revision


def login_command(url: str, listings: Sequence[str]) -> str:
    """Return the command that signs in to an endpoint, given the names under which it is listed."""
    name = next((name for name in listings if name.isprintable() and not name.startswith("-")), url)
    return f"muster login {shlex.quote(name)}"
