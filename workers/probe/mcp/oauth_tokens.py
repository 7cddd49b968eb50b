"""Gets an access token with OAuth's client credentials grant.

The client's secret is sent only to the token URL that the operator named.
"""

import base64
import hashlib
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import httpx
import msgspec

from muster_core.catalog.access import HEADER_VALUE, OAuthClient, Token
from workers.probe.judging.faults import is_challenge
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_UNSTATED_SECONDS = 3600
_LONGEST_SECONDS = 30 * 86_400
_ERRORS = (
    *("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type"),
    *("invalid_scope", "invalid_target", "access_denied"),
)


def is_current(token: Token, client: OAuthClient, now: float) -> bool:
    """Return whether the token was issued for exactly these client settings and has not expired."""
    return token.client == _digest(client) and now < token.ends_at


async def fetch_token(exchange: Exchange, client: OAuthClient, resource: httpx.URL, now: float) -> Token:
    """Request an access token for the MCP server `resource`. `exchange` must be one for the token URL.

    Raise `Failure` if no token is issued. The failure never quotes free text from the reply.
    """
    form = {"grant_type": "client_credentials", "resource": str(resource.copy_with(query=None))}
    form |= {"scope": client.scope} if client.scope else {}
    pair = f"{quote(client.id, safe='')}:{quote(client.secret, safe='')}"
    headers = {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
    step, reply = await _ask(exchange, form, headers)
    if step.status in (400, 401) and reply.get("error") not in ("invalid_scope", "invalid_target"):
        # A client is often registered for only one of the two ways to send its secret.
        form, headers = form | {"client_id": client.id, "client_secret": client.secret}, {}
        step, reply = await _ask(exchange, form, headers)
    if step.status == 400 and reply.get("error") in ("invalid_target", "invalid_request"):
        del form["resource"]
        step, reply = await _ask(exchange, form, headers)

    value = reply.get("access_token")
    if not (step.succeeded and isinstance(value, str) and HEADER_VALUE.fullmatch(value.strip())):
        at_home = exchange.url.host == resource.host and not exchange.clock.held_up
        raise _why_not(step, reply.get("error"), at_home)
    stated = stated_lifetime(reply)
    seconds = _UNSTATED_SECONDS if stated is None else min(stated, _LONGEST_SECONDS)
    return Token(value=value.strip(), client=_digest(client), ends_at=now + seconds)


def stated_lifetime(reply: dict[str, Any]) -> int | None:
    """Return the seconds for which a token URL's reply says that its access token is valid, if it says so."""
    stated = str(reply.get("expires_in"))[:20].partition(".")[0]
    return min(int(stated), 2**32) if stated.isdecimal() else None


async def _ask(exchange: Exchange, form: dict[str, str], headers: dict[str, str]) -> tuple[Step, Any]:
    headers = headers | {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    step, body = await exchange.document("token", exchange.url, headers, urlencode(form).encode())
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return step, msgspec.json.decode(body, type=dict[str, Any])
    return step, {}


def _why_not(step: Step, error: object, at_home: bool) -> Failure:
    """Return the failure for a token request that gave no token.

    If the token URL did not answer, that counts against the server only when the token URL is on the server's
    own host (`at_home`), or when it refused the connection.
    """
    said = f"token URL: HTTP {step.status}" + f", {error}" * (error in _ERRORS)
    if step.failure and not (step.status or 0) >= 300:
        refused = step.failure.reason == "connection_refused"
        said = f"token URL: {step.failure.reason.replace('_', ' ')}"
        otherwise = step.failure.reason if at_home else "token_url_unreached"
        return Failure("no_token" if refused else otherwise, said)
    if step.status == 429 or is_challenge(step):
        return Failure("token_url_unreached", said)
    return Failure("credentials_refused" if step.status in (400, 401, 403) else "no_token", said)


def _digest(client: OAuthClient) -> str:
    return hashlib.sha256(msgspec.json.encode(client)).hexdigest()[:16]
