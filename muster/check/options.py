"""What the user asked of a check."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from muster_core.catalog.masking import basic_credentials
from muster_core.errors import BadInput
from workers.probe import OwnerHeaders

_BARE_SCHEME = re.compile(r"(?:bearer|basic|token|api-?key)\s*(?:\"\"|''|null|undefined)?", re.IGNORECASE)


class ToolCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


class LoginOptions(NamedTuple):
    client_id: str | None = None
    client_secret: str | None = None
    metadata_url: str | None = None
    port: int = 0
    scope: str | None = None


class CheckOptions(NamedTuple):
    owner: OwnerHeaders
    verbose: bool = False
    conformance: bool = False
    strict: bool = False
    expected_tools: str | None = None
    call: ToolCall | None = None
    exercise: bool = False


def headers_for(url: str, lines: Iterable[str]) -> OwnerHeaders:
    owner = OwnerHeaders(lines)
    if owner.has("authorization") and basic_credentials(url):
        raise BadInput("Give either user info in the URL or an Authorization header, not both.")
    for name, value in owner.headers.items():
        if name.lower().endswith("authorization") and _BARE_SCHEME.fullmatch(value):
            raise BadInput(f"The {name} header has a scheme, but no token. Is a shell variable unset?")
    return owner
