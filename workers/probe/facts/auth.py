"""Works out what kind of login a server asks for, from its refusal and its public OAuth metadata.

The probe follows the same documents as a client that wants to log in: first the resource's metadata, and then
the authorization server's. It notes the result of each stage in `Observation.auth_chain`. The documents are
read in the daily thorough ("deep") check, and whenever the kind of login seems to have changed. No
credentials are ever sent.
"""

import base64
import re
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from muster_core.records.explanation import AuthLink
from workers.probe.judging.observation import Observation
from workers.probe.net.urls import host_of, is_local, origin_of, parse_url
from workers.probe.reading.json_text import decode
from workers.probe.sending.document import NoTurn, OtherHosts
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_RESOURCE_METADATA = re.compile(r'resource_metadata\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_BY_REASON = {"payment_required": "x402", "payment_unexplained": "payment", "forbidden": "forbidden"}
METADATA_SECONDS = 8
_TEXT_LENGTH = 16 * 2**10


class Auth(msgspec.Struct):
    """Describes the login that a server asks for. Each field is stored as a column of the check's row."""

    auth_kind: str | None = None
    oauth_pkce: bool | None = None
    oauth_client_id_metadata: bool | None = None
    oauth_registration: bool | None = None
    oauth_issuer_host: str | None = None


async def read_auth(
    exchange: Exchange, observation: Observation, deep: bool, others: OtherHosts | None
) -> Auth:
    """Return the kind of login that the server asks for. Only with `deep` is its OAuth metadata fetched."""
    if observation.outcome != "gated" or observation.problem is None or observation.decisive is None:
        is_open = observation.outcome == "up" and "throttled" not in observation.findings
        return Auth("none" if is_open or "tools" in observation.counts else None)
    refusal = observation.decisive
    challenge = refusal.headers.get("www-authenticate", "")
    named = _RESOURCE_METADATA.search(challenge)
    if deep:
        _note_refusal(observation, refusal, observation.problem.reason, challenge)
    if not named and observation.problem.reason in _BY_REASON:
        return Auth(_BY_REASON[observation.problem.reason])
    if challenge.lower().startswith("basic") and "bearer" not in challenge.lower():
        return Auth("basic")
    if not deep:
        # Without the metadata, OAuth and a plain token look alike.
        return Auth("oauth" if named else None)
    return await _OAuthDiscovery(exchange, observation, refusal, others).follow(
        (named[1] or named[2]) if named else None
    )


def _note(
    observation: Observation, name: str, holds: bool | None, text: str, finding: str | None = None
) -> None:
    """Record whether one stage of a server's login setup, such as "PKCE", is in order.

    `holds` is True if it is, False if it is broken, and None if that is unknown or the stage is optional.
    Unless `holds` is True, the code in `finding` is also added to the problems reported for the server.
    """
    observation.auth_chain.append(AuthLink(name, holds, text[:_TEXT_LENGTH]))
    if finding and not holds:
        observation.findings.add(finding)


def _note_refusal(observation: Observation, refusal: Step, reason: str, challenge: str) -> None:
    """Record the first stage of the login: the WWW-Authenticate header, or the terms of payment."""
    if reason == "payment_required":
        terms = _payment_terms(refusal)
        _note(
            observation, "x402 terms", bool(terms) or None, terms or "announced, but they could not be read"
        )
    elif reason == "payment_unexplained":
        _note(
            observation, "x402 terms", False, "neither a PAYMENT-REQUIRED header nor x402Version in the body"
        )
    elif challenge:
        _note(observation, "challenge", True, challenge)
    elif refusal.status == 401:
        _note(observation, "challenge", False, "no WWW-Authenticate header", "challenge_missing")


def _payment_terms(refusal: Step) -> str | None:
    """Describe the price that an x402 refusal asks, or return None if the terms cannot be read.

    Version 2 of x402 has the terms in a header, in base64. Version 1 has them in the body.
    """
    header = refusal.headers.get("payment-required")
    with suppress(ValueError, Failure):
        terms = decode(base64.b64decode(header + "==") if header else refusal.excerpt, [])
        if isinstance(terms, dict) and isinstance(terms.get("accepts"), list):
            offers = [
                f"{offer.get('amount') or offer.get('maxAmountRequired')} units of {offer.get('asset')}"
                f" on {offer.get('network')}"
                for offer in terms["accepts"][:3]
                if isinstance(offer, dict)
            ]
            return f"version {terms.get('x402Version')}: {', or '.join(offers)}" if offers else None
    return None


class _OAuthDiscovery:
    """Fetches and checks the OAuth metadata that a client would need in order to log in to one server."""

    def __init__(
        self, exchange: Exchange, observation: Observation, refusal: Step, others: OtherHosts | None
    ) -> None:
        self._exchange = exchange
        self._others = others
        self._observation = observation
        self._endpoints = [exchange.url, *([refusal.request.url] if refusal.request else [])]
        self._origin = f"{exchange.url.scheme}://{exchange.url.netloc.decode()}"
        self._until = exchange.clock.within(METADATA_SECONDS)
        self._conclusive = True
        """This stays True while every missing document is really absent, and not just unreachable."""
        self._misses: list[str] = []

    async def follow(self, named: str | None) -> Auth:
        """Fetch the server's OAuth metadata, and return what it says about how to log in.

        `named` is the metadata URL from the server's WWW-Authenticate header, if the header gave one.
        """
        observation = self._observation
        issuer = await self._issuer(named)
        position, misses, absent = len(observation.auth_chain), self._take_misses(), self._conclusive
        server = await self._authorization_server(issuer)
        announced = bool(named or issuer or server or "oauth_issuer_mismatch" in observation.findings)
        if not issuer:
            broken = absent and announced
            observation.auth_chain.insert(
                position, AuthLink("resource metadata", False if broken else None, misses)
            )
            if broken and (named or server):
                observation.findings.add("oauth_metadata_missing" if named else "oauth_no_resource_metadata")
        issuer_url = _absolute(issuer or (self._origin if server else None))
        host = host_of(issuer_url) if issuer_url else None
        if server:
            return msgspec.structs.replace(server, oauth_issuer_host=host)
        if "oauth_issuer_mismatch" in observation.findings:
            _note(observation, "server metadata", False, self._take_misses())
        elif issuer and self._conclusive:
            _note(observation, "server metadata", False, self._take_misses(), "oauth_metadata_missing")
        else:
            _note(observation, "server metadata", None, self._take_misses())
        return Auth("oauth" if announced else "token" if self._conclusive else None, oauth_issuer_host=host)

    async def _issuer(self, named: str | None) -> str | None:
        """Fetch the resource's metadata, and return the first authorization server that it lists, if any."""
        well_known = f"{self._origin}/.well-known/oauth-protected-resource"
        for url in [named] if named else dict.fromkeys([well_known + _path(self._exchange.url), well_known]):
            document = await self._document("oauth/resource", url)
            servers = document.get("authorization_servers")
            if isinstance(servers, list) and servers and isinstance(servers[0], str):
                self._misses.clear()
                _note(self._observation, "resource metadata", True, url)
                self._note_resource(document.get("resource"))
                return servers[0]
            if document:
                self._misses.append(f"{url} lists no authorization_servers")
            del document, servers
        return None

    def _note_resource(self, resource: Any) -> None:
        """Record whether the metadata's `resource` covers the endpoint.

        Clients accept the endpoint's own URL, or a parent path on the same origin.
        """
        url = _absolute(resource)
        covers = url is not None and any(
            origin_of(url) == origin_of(endpoint) and f"{_path(endpoint)}/".startswith(f"{_path(url)}/")
            for endpoint in self._endpoints
        )
        text = resource if covers else f"{resource} does not cover this URL" if resource else "none is named"
        _note(self._observation, "resource", covers, text, "oauth_resource_mismatch")

    async def _authorization_server(self, issuer: str | None) -> Auth | None:
        """Fetch and check the authorization server's metadata. Return None if no valid metadata is found.

        Without an `issuer`, the MCP server's own origin is tried, as protocol version 2025-03-26 prescribed.
        """
        accepted = [issuer] if issuer else [self._origin, f"{self._origin}/"]
        locations = _locations(issuer) if issuer else _locations(self._origin)[:1]
        if not locations:
            self._misses.append(f"the issuer {issuer} is no URL")
        for url in locations:
            document = await self._document("oauth/server", url)
            if document.get("issuer") in accepted:
                self._observation.findings.discard("oauth_issuer_mismatch")
                _note(self._observation, "server metadata", True, url)
                return _read_server(self._observation, document)
            if "issuer" in document:
                self._observation.findings.add("oauth_issuer_mismatch")
                self._misses.insert(0, f"{url} names the issuer {document['issuer']}, not {accepted[0]}")
            elif document:
                self._misses.append(f"{url} names no issuer")
            del document
        return None

    async def _document(self, name: str, url: str) -> dict[str, Any]:
        """Fetch a JSON object. If there is none, note why and return an empty one."""
        exchange = self._exchange
        if exchange.retry_after is not None or exchange.clock.now() >= self._until:
            self._conclusive = False
            self._misses.append(f"{url} was not requested, after a 429 or for lack of time")
            return {}
        document, why = None, "is no URL"
        with suppress(Failure, NoTurn):
            target, why = parse_url(url, exchange.url), "was not requested, to spare its host"
            step, body = await self._get(name, target)
            if step.failure and step.failure.reason == "address_refused":
                self._observation.findings.add("oauth_address_refused")
            if step.failure or step.status == 429 or (step.status or 0) >= 500:
                self._conclusive = False
            why = f"gave {step.failure.reason}" if step.failure else f"gave HTTP {step.status}"
            if step.succeeded and not step.failure:
                why = "holds no JSON object with fields"
                document = decode(body, [])
        if document and isinstance(document, dict):
            return document
        self._misses.append(f"{url} {why}")
        return {}

    async def _get(self, name: str, url: httpx.URL) -> tuple[Step, bytes]:
        """GET a document. On another host, the wait for that host's rate limit is added to the deadline."""
        exchange, others = self._exchange, self._others
        if not others or host_of(url) == host_of(exchange.url):
            return await exchange.get(name, url, "application/json", self._until)
        waited = others.waited
        try:
            page = await others.get("metadata", url, self._until - exchange.clock.now())
        except NoTurn:
            self._conclusive, self._observation.auth_postponed = False, True
            raise
        finally:
            self._until += others.waited - waited
            exchange.clock.deadline += others.waited - waited
        if page.retry_after is not None:
            self._observation.auth_postponed = True
        if page.sent:
            exchange.steps.append(msgspec.structs.replace(page.step, name=name))
        return page.step, page.body

    def _take_misses(self) -> str:
        """Return the notes on documents that could not be used, as one text, and clear the notes."""
        misses, self._misses = self._misses, []
        return "; ".join(misses)[:_TEXT_LENGTH]


def _read_server(observation: Observation, document: dict[str, Any]) -> Auth:
    """Check an authorization server's metadata for what clients need: endpoints, PKCE and registration."""
    methods, grants = document.get("code_challenge_methods_supported"), document.get("grant_types_supported")
    pkce = isinstance(methods, list) and "S256" in methods
    by_document = document.get("client_id_metadata_document_supported") is True
    registration = bool(document.get("registration_endpoint"))
    # An authorization server for machines alone has no login page, so it needs neither PKCE nor registration.
    for_people = not isinstance(grants, list) or "authorization_code" in grants

    urls = {
        name: _absolute(document.get(name)) for name in ("issuer", "token_endpoint", "authorization_endpoint")
    }
    if not for_people:
        del urls["authorization_endpoint"]
    if missing := [name for name, url in urls.items() if url is None]:
        _note(observation, "endpoints", False, f"no URL in {', '.join(missing)}", "oauth_endpoint_missing")
    if plain := [name for name, url in urls.items() if url and url.scheme == "http" and not is_local(url)]:
        _note(observation, "endpoints", False, f"plain http in {', '.join(plain)}", "oauth_insecure")
    if not (missing or plain):
        _note(observation, "endpoints", True, document["token_endpoint"])

    if pkce or for_people:
        _note(observation, "PKCE", pkce, "S256" if pkce else "S256 is not announced", "oauth_no_pkce")
    for name, offered in (("client ID metadata", by_document), ("dynamic registration", registration)):
        _note(observation, name, offered or None, "offered" if offered else "not offered")
    if for_people and not (by_document or registration):
        observation.findings.add("oauth_no_registration")
    return Auth("oauth", pkce, by_document, registration)


def _absolute(value: Any) -> httpx.URL | None:
    with suppress(Failure):
        return parse_url(value) if isinstance(value, str) else None
    return None


def _path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")


def _locations(issuer: str) -> list[str]:
    """Return the well-known URLs at which an issuer's metadata may be, in the order in which to try them."""
    if (url := _absolute(issuer)) is None:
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
