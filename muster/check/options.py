"""Defines the options of `muster check`."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from muster.check.baseline import Baseline, Saved
from muster_core.catalog.access import Login, checked_headers
from muster_core.catalog.masking import basic_credentials
from muster_core.errors import BadInput
from workers.probe import OwnerHeaders


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


class LoginOptions(NamedTuple):
    """Says which OAuth client, callback port and scope a sign-in should use."""

    client_id: str | None = None
    client_secret: str | None = None
    metadata_url: str | None = None
    port: int = 0
    scope: str | None = None
    lasting: bool = False
    """Whether the sign-in is to be kept, so that it asks for a refresh token."""
    opens_browser: bool = True


class CheckOptions(NamedTuple):
    """Holds what the user asked `muster check` to do."""

    owner: OwnerHeaders
    """The validated headers to send. They are filled in once the server's URL is known."""
    verbose: bool = False
    conformance: bool = False
    strict: bool = False
    expected_tools: str | None = None
    call: ToolCall | None = None
    exercise: bool = False
    header_lines: tuple[str, ...] = ()
    """The values of --header, as they were typed."""
    login: LoginOptions | None = None
    as_json: bool = False
    server: str | None = None
    run_commands: bool = False
    listed: Login | None = None
    """The OAuth client and health-check tool of a server that was picked from a file of URLs, if any."""
    baseline: Baseline | None = None
    saved: Saved | None = None
    """The baseline's result for this server. It is filled in once the server is known."""
    junit: str | None = None


def login_options(
    client_id: str | None, client_metadata_url: str | None, callback_port: int | None, scope: str | None
) -> LoginOptions:
    """Validate the flags of a sign-in, and return them as options."""
    if client_metadata_url and not re.fullmatch(r"https://[^/\s]+/\S+", client_metadata_url):
        raise BadInput("--client-metadata-url takes an https URL with a path.")
    secret = os.environ.get("MCP_CLIENT_SECRET") if client_id else None
    return LoginOptions(client_id, secret, client_metadata_url, callback_port or 0, scope)


def with_token(options: CheckOptions, token: str) -> CheckOptions:
    """Return the options with an Authorization header for the bearer token added."""
    lines = [f"{name}: {value}" for name, value in options.owner.headers.items()]
    return options._replace(owner=OwnerHeaders([*lines, f"Authorization: Bearer {token}"]))


def headers_for(url: str, lines: Iterable[str]) -> OwnerHeaders:
    """Parse "Name: value" lines into headers for the URL, and raise BadInput if they cannot be sent."""
    owner = OwnerHeaders(lines)
    if owner.has("authorization") and basic_credentials(url):
        raise BadInput("Give either user info in the URL or an Authorization header, not both.")
    try:
        checked_headers(list(owner.headers.items()))
    except BadInput as error:
        raise BadInput(f"Cannot check that: {error}. Is a shell variable unset?") from None
    return owner
