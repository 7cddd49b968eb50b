"""Reads the cells of a row that give a server's login, regions, health check and privacy.

An error message never quotes a cell, because the cell may hold a secret.
"""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from dispatcher.catalog.files.variables import filled
from muster_core.broker.keys import valid_region
from muster_core.catalog.access import SET_BY_THE_PROBE, Access, Login, OAuthClient, checked_headers
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.errors import BadInput

_OAUTH = ("oauth_client_id", "oauth_client_secret", "oauth_token_url", "oauth_scope")
ACCESS_COLUMNS = ("headers", *_OAUTH, "regions", "health_tool", "health_arguments", "public")
LONGEST = 16 * 2**10
_BETWEEN_HEADERS = re.compile(r"[\r\n]+|;\s*(?=[\w-]+:\s)")
_YES_OR_NO = {"": None, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def read_access(cells: Mapping[str, str], variables: Mapping[str, str] | None) -> Access:
    """Read a server's login, allowed regions, health check and privacy from a row of the operator's list.

    `cells` must have all `ACCESS_COLUMNS`. Raises `BadInput` if a cell is wrong.
    """
    if sum(map(len, cells.values())) > LONGEST:
        raise BadInput(f"its credentials and arguments are longer than {LONGEST:,} characters: shorten them")
    if cells["public"].lower() not in _YES_OR_NO:
        raise BadInput("public must be yes or no")
    pairs = [(name, filled(value, variables)) for name, value in _header_pairs(cells["headers"])]
    login = Login(
        headers=usable_headers(pairs),
        oauth=_client(*(filled(cells[column], variables) for column in _OAUTH)),
        tool=cells["health_tool"],
        arguments=_json_object(cells["health_arguments"] or "{}", "health_arguments"),
    )
    if cells["health_arguments"] and not login.tool:
        raise BadInput("health_arguments needs a health_tool")
    return Access(login=login, regions=_regions(cells["regions"]), public=_YES_OR_NO[cells["public"].lower()])


def usable_headers(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Validate the headers, and drop any that the probe sets itself, such as Accept."""
    tidy = [(name.strip(), value.strip()) for name, value in pairs]
    return checked_headers([pair for pair in tidy if pair[0].lower() not in SET_BY_THE_PROBE])


def _header_pairs(cell: str) -> list[tuple[str, str]]:
    if cell.startswith("{"):
        return [(name, str(value)) for name, value in _json_object(cell, "headers").items()]
    lines = [line.partition(":") for line in _BETWEEN_HEADERS.split(cell) if line.strip()]
    return [(name if colon else "", value) for name, colon, value in lines]


def _json_object(cell: str, column: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(cell, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        raise BadInput(f'{column} is not a JSON object, such as {{"name": "value"}}') from None


def _client(id: str, secret: str, token_url: str, scope: str) -> OAuthClient | None:
    if not (id or secret or token_url or scope):
        return None
    if not (id and secret and token_url):
        raise BadInput("OAuth needs oauth_client_id, oauth_client_secret and oauth_token_url")
    try:
        return OAuthClient(id=id, secret=secret, token_url=normalise(token_url), scope=scope)
    except BadUrl:
        raise BadInput(
            "oauth_token_url is not a valid URL: give one that starts with https:// or http://"
        ) from None


def _regions(cell: str) -> tuple[str, ...]:
    try:
        return tuple(sorted({valid_region(name) for name in re.findall(r"[^\s,;]+", cell)}))
    except BadInput:
        raise BadInput(
            "regions holds something that is not a region's name: use names such as eu-west"
        ) from None
