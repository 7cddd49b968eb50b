"""Asks an authorization server's token URL for tokens, at the end of a sign-in and for each refresh."""

import asyncio
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
from authlib.oauth2 import ClientAuth
from msgspec.structs import replace

from muster_core.catalog.sign_ins import Grant, Refresh
from muster_core.runtime.settings import Settings
from workers.probe import Exchange, Prober, Step, parse_url, stated_lifetime

Document = dict[str, Any]

_TIMEOUT_SECONDS = 20
_TOKEN = re.compile(r"[!-~]+")
_ERROR_CODE = re.compile(r"[a-z]+(_[a-z]+){1,4}")
_PASSING_ERROR = re.compile(
    "temporar|unavailable|server_error|internal|slow_down|rate_?limit|too_many|timeout"
)


async def post(
    exchange: Exchange, name: str, url: str, headers: dict[str, str], body: bytes
) -> tuple[Step, Document]:
    """Send a POST to the authorization server, and return the step and the JSON reply.

    Private addresses are refused unless the user has allowed them. Redirects are not followed, since the body
    may hold secrets.
    """
    exchange.clock.renew()
    step, data = await exchange.document(name, parse_url(url), headers | {"Accept": "application/json"}, body)
    return step, document_in(data)


def token_request(grant: Grant, form: dict[str, str]) -> tuple[str, dict[str, str], bytes]:
    """Return the URL, headers and body that send `form` to the token URL, as the grant's client."""
    client = ClientAuth(grant.client_id, grant.client_secret or None, grant.auth_method)
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    url, headers, body = client.prepare(
        "POST", grant.token_url, kind, urlencode(form | {"resource": grant.resource})
    )
    return url, dict(headers), body.encode()


def has_bearer_token(reply: Document) -> bool:
    token = reply.get("access_token")
    is_bearer = str(reply.get("token_type", "bearer")).lower() == "bearer"
    return is_bearer and isinstance(token, str) and bool(_TOKEN.fullmatch(token))


def with_tokens(grant: Grant, reply: Document, now: float) -> Grant:
    """Return the grant with the tokens in a token URL's reply. A token that the reply lacks is kept."""
    if isinstance(rotated := reply.get("refresh_token"), str) and rotated:
        grant = replace(grant, refresh_token=rotated)
    if has_bearer_token(reply):
        lifetime = stated_lifetime(reply) or None
        grant = replace(grant, access_token=reply["access_token"], issued_at=now, lifetime=lifetime)
    return grant


def refresh(settings: Settings, grant: Grant, now: float) -> Refresh:
    """Exchange the grant's refresh token for new tokens. Only the leading dispatcher may call this.

    The login has ended if the reply has an OAuth error that trying again will not cure. Servers have errors
    of their own besides `invalid_grant`, and some send them with the status 200.
    """
    step, reply = asyncio.run(_ask(settings, grant))
    if step.succeeded and has_bearer_token(reply):
        return Refresh(with_tokens(grant, reply, now))
    error = reply.get("error")
    code = error if isinstance(error, str) and _ERROR_CODE.fullmatch(error) else ""
    if code and step.status in (200, 400, 401, 403) and not _PASSING_ERROR.search(code):
        return Refresh(grant, f"the authorization server answered {code}", ended=True)
    gave = "no access token" if step.succeeded and not step.failure else how_it_ended(step)
    return Refresh(with_tokens(grant, reply, now) if step.succeeded else grant, f"the token URL gave {gave}")


async def _ask(settings: Settings, grant: Grant) -> tuple[Step, Document]:
    form = {"grant_type": "refresh_token", "refresh_token": grant.refresh_token}
    async with (
        Prober(settings, region="local", timeout=_TIMEOUT_SECONDS) as prober,
        prober.exchange(grant.token_url) as exchange,
    ):
        return await post(exchange, "token", *token_request(grant, form))


def document_in(body: bytes) -> Document:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(body, type=Document)
    return {}


def how_it_ended(step: Step) -> str:
    """Return a few words on how a request ended, such as "HTTP 404"."""
    if step.failure and step.failure.reason == "address_refused":
        return "no answer, as its address is private (see --allow-networks)"
    return step.failure.reason if step.failure else f"HTTP {step.status}"
