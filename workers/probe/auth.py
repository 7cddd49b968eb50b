"""What a server asks of a stranger, from its refusal and its public OAuth metadata. No credential is sent."""

import re
from typing import Any

import httpx
import msgspec

from workers.probe.account import Account
from workers.probe.decoding import decode
from workers.probe.exchange import Exchange
from workers.probe.failure import Failure
from workers.probe.urls import parse_url

_RESOURCE_METADATA = re.compile(r'resource_metadata\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_BY_REASON = {"payment_required": "x402", "payment_unexplained": "payment", "forbidden": "forbidden"}
_METADATA_SECONDS = 8


class Auth(msgspec.Struct):
    """The fields are columns of the check."""

    auth_kind: str | None = None
    oauth_pkce: bool | None = None
    oauth_client_id_metadata: bool | None = None
    oauth_registration: bool | None = None


async def read_auth(exchange: Exchange, account: Account, deep: bool) -> Auth:
    if account.outcome != "gated" or account.problem is None or account.decisive is None:
        is_open = account.outcome == "up" and "throttled" not in account.findings
        return Auth("none" if is_open or "tools" in account.counts else None)
    challenge = account.decisive.headers.get("www-authenticate", "")
    named = _RESOURCE_METADATA.search(challenge)
    if not named and account.problem.reason in _BY_REASON:
        return Auth(_BY_REASON[account.problem.reason])
    if challenge.lower().startswith("basic") and "bearer" not in challenge.lower():
        return Auth("basic")
    if not deep:
        # Without the metadata, OAuth and a plain token look alike.
        return Auth("oauth" if named else None)

    metadata = _Metadata(exchange, account.findings)
    issuer = await metadata.issuer((named[1] or named[2]) if named else None)
    server = await metadata.authorization_server(issuer)
    if server:
        return server
    if named or issuer:
        if metadata.conclusive and "oauth_issuer_mismatch" not in account.findings:
            account.findings.add("oauth_metadata_missing")
        return Auth("oauth")
    if "oauth_issuer_mismatch" in account.findings:
        return Auth("oauth")
    return Auth("token" if metadata.conclusive else None)


class _Metadata:
    def __init__(self, exchange: Exchange, findings: set[str]) -> None:
        self.conclusive = True
        """Whether every document that we did not get is really absent."""
        self._exchange = exchange
        self._findings = findings
        self._origin = f"{exchange.url.scheme}://{exchange.url.netloc.decode()}"
        self._until = exchange.clock.within(_METADATA_SECONDS)

    async def issuer(self, named: str | None) -> str | None:
        well_known = f"{self._origin}/.well-known/oauth-protected-resource"
        for url in [named] if named else dict.fromkeys([well_known + _path(self._exchange.url), well_known]):
            servers = (await self._document("oauth/resource", url)).get("authorization_servers")
            if isinstance(servers, list) and servers and isinstance(servers[0], str):
                return servers[0]
        return None

    async def authorization_server(self, issuer: str | None) -> Auth | None:
        """Without an issuer, the server may be its own, as in revision 2025-03-26."""
        accepted = [issuer] if issuer else [self._origin, f"{self._origin}/"]
        for url in _locations(issuer) if issuer else _locations(self._origin)[:1]:
            document = await self._document("oauth/server", url)
            if document.get("issuer") in accepted:
                self._findings.discard("oauth_issuer_mismatch")
                methods = document.get("code_challenge_methods_supported")
                return Auth(
                    "oauth",
                    oauth_pkce=isinstance(methods, list) and "S256" in methods,
                    oauth_client_id_metadata=document.get("client_id_metadata_document_supported") is True,
                    oauth_registration=bool(document.get("registration_endpoint")),
                )
            if "issuer" in document:
                self._findings.add("oauth_issuer_mismatch")
            del document
        return None

    async def _document(self, name: str, url: str) -> dict[str, Any]:
        """Empty where there is none."""
        exchange = self._exchange
        if exchange.retry_after is not None or exchange.clock.now() >= self._until:
            self.conclusive = False
            return {}
        try:
            step, body = await exchange.get(
                name, parse_url(url, exchange.url), "application/json", self._until
            )
            if step.failure and step.failure.reason == "address_refused":
                self._findings.add("oauth_address_refused")
            if step.failure or step.status == 429 or (step.status or 0) >= 500:
                self.conclusive = False
            document = decode(body, []) if step.succeeded else None
        except Failure:
            return {}
        return document if isinstance(document, dict) else {}


def _path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")


def _locations(issuer: str) -> list[str]:
    try:
        url = parse_url(issuer)
    except Failure:
        return []
    origin, path = f"{url.scheme}://{url.netloc.decode()}", _path(url)
    return list(
        dict.fromkeys(
            [
                f"{origin}/.well-known/oauth-authorization-server{path}",
                f"{origin}/.well-known/openid-configuration{path}",
                f"{origin}{path}/.well-known/openid-configuration",
            ]
        )
    )
