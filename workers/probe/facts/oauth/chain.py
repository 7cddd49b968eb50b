"""Holds a server's OAuth metadata against the specification, stage by stage.

The resource's metadata comes first, and then the authorization server's. The result of each stage is noted in
`Observation.auth_chain`.
"""

from typing import Any

import httpx
import msgspec

from muster_core.records.explanation import AuthLink
from workers.probe.facts.oauth.pages import (
    Pages,
    absolute,
    covers,
    resource_locations,
    root_of,
    server_locations,
)
from workers.probe.judging.observation import Observation
from workers.probe.net.urls import host_of, is_local
from workers.probe.steps.step import Step

_TEXT_LENGTH = 16 * 2**10


class Auth(msgspec.Struct):
    """Describes the login that a server asks for. Each field is stored as a column of the check's row."""

    auth_kind: str | None = None
    oauth_pkce: bool | None = None
    oauth_client_id_metadata: bool | None = None
    oauth_registration: bool | None = None
    oauth_issuer_host: str | None = None
    login_failing_clients: list[str] = []


def note(
    observation: Observation, name: str, holds: bool | None, text: str, finding: str | None = None
) -> None:
    """Record whether one stage of a server's login setup, such as "PKCE", is in order.

    `holds` is True if it is, False if it is broken, and None if that is unknown or the stage is optional.
    Unless `holds` is True, the code in `finding` is also added to the problems reported for the server.
    """
    observation.auth_chain.append(AuthLink(name, holds, text[:_TEXT_LENGTH]))
    if finding and not holds:
        observation.findings.add(finding)


class Chain:
    """Fetches and checks the OAuth metadata that a client would need in order to log in to one server."""

    def __init__(self, endpoint: httpx.URL, observation: Observation, refusal: Step, pages: Pages) -> None:
        self.described = False
        """Whether resource metadata that names an authorization server was found."""
        self.for_people = True
        """This is False for an authorization server that serves only machines, and has no sign-in page."""
        self._pages = pages
        self._observation = observation
        self._endpoints = [endpoint, *([refusal.request.url] if refusal.request else [])]
        self._origin = root_of(endpoint)
        self._conclusive = True
        """This stays True while every missing document is really absent, and not just unreachable."""
        self._misses: list[str] = []

    async def follow(self, named: str | None) -> Auth:
        """Fetch the server's OAuth metadata, and return what it says about how to log in.

        `named` is the metadata URL from the server's WWW-Authenticate header, if the header gave one.
        """
        observation = self._observation
        issuer = await self._issuer(named)
        self.described = bool(issuer)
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
        issuer_url = absolute(issuer or (self._origin if server else None))
        host = host_of(issuer_url) if issuer_url else None
        if server:
            return msgspec.structs.replace(server, oauth_issuer_host=host)
        if "oauth_issuer_mismatch" in observation.findings:
            note(observation, "server metadata", False, self._take_misses())
        elif issuer and self._conclusive:
            note(observation, "server metadata", False, self._take_misses(), "oauth_metadata_missing")
        else:
            note(observation, "server metadata", None, self._take_misses())
        return Auth("oauth" if announced else "token" if self._conclusive else None, oauth_issuer_host=host)

    async def _issuer(self, named: str | None) -> str | None:
        """Fetch the resource's metadata, and return the first authorization server that it lists, if any."""
        for url in [named] if named else resource_locations(self._endpoints[0]):
            document = await self._document("oauth/resource", url)
            servers = document.get("authorization_servers")
            if isinstance(servers, list) and servers and isinstance(servers[0], str):
                self._misses.clear()
                note(self._observation, "resource metadata", True, url)
                self._note_resource(document.get("resource"))
                return servers[0]
            if document:
                self._misses.append(f"{url} lists no authorization_servers")
        return None

    def _note_resource(self, resource: Any) -> None:
        """Record whether the metadata's `resource` covers the endpoint."""
        url = absolute(resource)
        holds = url is not None and any(covers(url, endpoint) for endpoint in self._endpoints)
        text = resource if holds else f"{resource} does not cover this URL" if resource else "none is named"
        note(self._observation, "resource", holds, text, "oauth_resource_mismatch")

    async def _authorization_server(self, issuer: str | None) -> Auth | None:
        """Fetch and check the authorization server's metadata. Return None if no valid metadata is found.

        Without an `issuer`, the MCP server's own origin is tried, as protocol version 2025-03-26 prescribed.
        """
        accepted = [issuer] if issuer else [self._origin, f"{self._origin}/"]
        locations = server_locations(issuer) if issuer else server_locations(self._origin)[:1]
        if not locations:
            self._misses.append(f"the issuer {issuer} is no URL")
        for url in locations:
            document = await self._document("oauth/server", url)
            if document.get("issuer") in accepted:
                grants = document.get("grant_types_supported")
                self.for_people = not isinstance(grants, list) or "authorization_code" in grants
                self._observation.findings.discard("oauth_issuer_mismatch")
                note(self._observation, "server metadata", True, url)
                return _read_server(self._observation, document, self.for_people)
            if "issuer" in document:
                self._observation.findings.add("oauth_issuer_mismatch")
                self._misses.insert(0, f"{url} names the issuer {document['issuer']}, not {accepted[0]}")
            elif document:
                self._misses.append(f"{url} names no issuer")
        return None

    async def _document(self, name: str, url: str) -> dict[str, Any]:
        """Fetch a JSON object. If there is none, note why and return an empty one."""
        page = await self._pages.get(name, url)
        if page.away or page.doubtful:
            self._conclusive = False
        if not page.document:
            self._misses.append(f"{url} {page.why}")
        return page.document

    def _take_misses(self) -> str:
        """Return the notes on documents that could not be used, as one text, and clear the notes."""
        misses, self._misses = self._misses, []
        return "; ".join(misses)[:_TEXT_LENGTH]


def _read_server(observation: Observation, document: dict[str, Any], for_people: bool) -> Auth:
    """Check an authorization server's metadata for what clients need: endpoints, PKCE and registration.

    A server that is not `for_people` has no sign-in page, so it needs neither PKCE nor registration.
    """
    methods = document.get("code_challenge_methods_supported")
    pkce = isinstance(methods, list) and "S256" in methods
    by_document = document.get("client_id_metadata_document_supported") is True
    registration = bool(document.get("registration_endpoint"))

    urls = {
        name: absolute(document.get(name)) for name in ("issuer", "token_endpoint", "authorization_endpoint")
    }
    if not for_people:
        del urls["authorization_endpoint"]
    if missing := [name for name, url in urls.items() if url is None]:
        note(observation, "endpoints", False, f"no URL in {', '.join(missing)}", "oauth_endpoint_missing")
    if plain := [name for name, url in urls.items() if url and url.scheme == "http" and not is_local(url)]:
        note(observation, "endpoints", False, f"plain http in {', '.join(plain)}", "oauth_insecure")
    if not (missing or plain):
        note(observation, "endpoints", True, document["token_endpoint"])

    if pkce or for_people:
        note(observation, "PKCE", pkce, "S256" if pkce else "S256 is not announced", "oauth_no_pkce")
    for name, offered in (("client ID metadata", by_document), ("dynamic registration", registration)):
        note(observation, name, offered or None, "offered" if offered else "not offered")
    if for_people and not (by_document or registration):
        observation.findings.add("oauth_no_registration")
    return Auth("oauth", pkce, by_document, registration)
