"""Follows each official MCP client from a server's refusal to the point where it would open the browser.

A client first looks for the resource's metadata, and then for the authorization server's. When it cannot use
a document, it often goes on with a guess: it takes the MCP server for the authorization server, and /register
and /authorize for its endpoints. The probe never registers, so a guess counts as right only if some metadata
names those very endpoints. A client that fails after a guess is reported with the fault that made it guess.
"""

from typing import Any

import httpx

from workers.probe.clients import oauth
from workers.probe.clients.official import PYTHON
from workers.probe.facts.oauth.pages import (
    OPENID_PATH,
    Page,
    Pages,
    absolute,
    covers,
    path_of,
    resource_locations,
    root_of,
    server_locations,
)
from workers.probe.net.urls import is_local
from workers.probe.steps.step import Step

Document = dict[str, Any]


class Stop(Exception):
    """Says why a client cannot log in. `finding` is the code of the finding that gives the fix."""

    def __init__(self, finding: str, why: str) -> None:
        super().__init__(finding, why)
        self.finding = finding
        self.why = why


class Attempt:
    """Works out how one client's attempt to log in would end."""

    def __init__(self, client: str, endpoint: httpx.URL, refusal: Step, pages: Pages) -> None:
        self.doubtful = False
        """Whether the attempt met a reply that a real client might not get, so that a stop proves nothing."""
        self._client = client
        self._habits = oauth.HABITS[client]
        self._endpoint = endpoint
        self._refusal = refusal
        self._pages = pages
        self._detour: Stop | None = None
        """The fault for which the client has left the way that the server meant it to take."""

    async def stop(self) -> Stop | None:
        """Return what stops the client, or None if it reaches the sign-in page."""
        try:
            named = self._read_challenge()
            await (self._as_python(named) if self._client in PYTHON else self._as_typescript(named))
        except Stop as stop:
            return self._detour or Stop(stop.finding, stop.why)  # a copy has no traceback
        return None

    def _read_challenge(self) -> str | None:
        """Return the URL of the resource's metadata, if the client finds one in the refusal."""
        status, challenge = self._refusal.status, self._refusal.headers.get("www-authenticate", "")
        if status != 401 and not (status == 403 and oauth.ASKS_FOR_SCOPE.search(challenge)):
            raise Stop("oauth_challenge_ignored", f"the refusal is HTTP {status}, which starts no login")
        found = oauth.NAMED_METADATA.search(challenge)
        named, schemes = found and (found[1] or found[2]), oauth.CHALLENGE_SCHEMES.get(self._client)
        if schemes and challenge.partition(" ")[0].lower() not in schemes:
            why = "WWW-Authenticate does not start with Bearer and a space"
        elif not named:
            why = 'WWW-Authenticate does not spell resource_metadata="URL" exactly'
        elif absolute(named):
            return named
        else:
            why = "resource_metadata in WWW-Authenticate is not an absolute URL"
            if self._client in PYTHON:
                raise Stop("oauth_challenge_ignored", why)
        if "resource_metadata" in challenge.lower():
            self._detour = Stop("oauth_challenge_ignored", why)
        return None

    async def _as_python(self, named: str | None) -> None:
        """Follow a Python client, which passes over any document that it rejects."""
        resource, misses = None, []
        for url in filter(None, [named, *resource_locations(self._endpoint, keep_slash=True)]):
            page = await self._get("oauth/resource", url)
            if not (miss := self._fault(page, "resource")):
                resource = page.document
                break
            misses.append(miss)
        if not resource and (away := [miss for miss in misses if miss.finding == "oauth_unreachable"]):
            raise away[0]
        issuer = self._issuer(resource, misses, named)

        misses = []
        for url in server_locations(issuer) if issuer else server_locations(root_of(self._endpoint))[:1]:
            page = await self._get("oauth/server", url)
            if not (miss := self._fault(page, "oauth")):
                self._check_issuer(page, issuer)
                return await self._register(page.document)
            misses.append(miss)
            if page.away or 200 < (page.status or 0) < 300:
                break
        return self._guess(self._endpoint, misses)

    async def _as_typescript(self, named: str | None) -> None:
        """Follow a TypeScript client, which reads only the first document that it gets of each kind."""
        page, misses = await self._first("oauth/resource", [named] if named else None)
        resource = page.document if page else None
        if page and (miss := self._fault(page, "resource")):
            resource, misses = None, [miss]
        elif page and not page.document.get("authorization_servers"):
            misses = [Stop("oauth_metadata_missing", f"{page.url} lists no authorization_servers")]
        issuer = self._issuer(resource, misses, named)

        server = issuer or root_of(self._endpoint)
        page, misses = await self._first("oauth/server", server_locations(server))
        if not page:
            return self._guess(absolute(server) or self._endpoint, misses)
        if miss := self._fault(page, "openid" if OPENID_PATH in page.url else "oauth"):
            raise miss
        self._check_issuer(page, issuer)
        self._detour, document = None, page.document
        if "code" not in document["response_types_supported"]:
            raise Stop("oauth_metadata_invalid", f"response_types_supported lacks code, in {page.url}")
        if "S256" not in document.get("code_challenge_methods_supported", ["S256"]):
            raise Stop("oauth_no_pkce", f"code_challenge_methods_supported lacks S256, in {page.url}")
        token = absolute(document["token_endpoint"])
        if self._habits.needs_https_for_tokens and token and token.scheme == "http" and not is_local(token):
            raise Stop("oauth_insecure", f"token_endpoint is plain http, in {page.url}")
        return await self._register(document)

    async def _register(self, document: Document) -> None:
        """Stop the client if it has to register, and the server for that is down."""
        url = absolute(document.get("registration_endpoint"))
        if not url or document.get("client_id_metadata_document_supported") is True:
            return
        if page := await self._pages.outage_at(url):
            self._detour = None
            raise Stop("oauth_unreachable", f"the registration_endpoint {page.url} {page.why}")

    async def _first(self, name: str, urls: list[str] | None) -> tuple[Page | None, list[Stop]]:
        """Return the page at which a TypeScript client ends its search, and the faults of those before it.

        Without `urls`, the client searches the well-known paths of the resource's metadata.
        """
        misses: list[Stop] = []
        for url in resource_locations(self._endpoint) if urls is None else urls:
            page = await self._get(name, url)
            status = 302 if page.moved else page.status or 404
            if status < 300 or (status >= 500 and status not in self._habits.passes_over):
                return page, misses
            misses += filter(None, [self._fault(page, "oauth")])
        return None, misses

    async def _get(self, name: str, url: str) -> Page:
        page = await self._pages.get(name, url)
        self.doubtful |= page.doubtful
        if page.status is None and (page.hung or not self._habits.survives_no_reply):
            raise Stop("oauth_unreachable", f"{page.url} {page.why}")
        return page

    def _fault(self, page: Page, schema: oauth.Schema) -> Stop | None:
        """Return why the client cannot use the page as metadata, or None if it can."""
        if page.moved:
            return Stop("oauth_metadata_missing", f"{page.url} redirects to another origin")
        if not page.document:
            finding = "oauth_unreachable" if page.away else "oauth_metadata_missing"
            return Stop(finding, f"{page.url} {page.why}")
        if self._client in PYTHON and page.status != 200:
            faults = [f"the status is {page.status} and not 200"]
        elif self._client in page.unreadable_for:
            faults = ["the reply is not strictly valid HTTP or JSON"]
        else:
            faults = oauth.member_faults(self._client, schema, page.document)
        return Stop("oauth_metadata_invalid", f"{', '.join(faults[:3])}, in {page.url}") if faults else None

    def _issuer(self, resource: Document | None, misses: list[Stop], named: str | None) -> str | None:
        """Return the authorization server that the resource's metadata names, or None if the client has none.

        `misses` are the faults of the pages that the client could not use.
        """
        if resource:
            url = absolute(resource["resource"])
            longer = url and len(path_of(url)) > len(path_of(self._endpoint))
            # Only the Python clients overlook a final slash that the endpoint's URL lacks.
            if not (url and covers(url, self._endpoint)) or (longer and self._client not in PYTHON):
                self._detour = None
                why = f"the resource {resource['resource']} does not cover this URL"
                raise Stop("oauth_resource_mismatch", why)
            if servers := resource.get("authorization_servers"):
                self._detour = None
                return str(servers[0])
        if misses and not self._detour:
            miss = _most_telling(misses)
            # A server that never named resource metadata is not at fault for having none.
            self._detour = miss if named or resource or miss.finding != "oauth_metadata_missing" else None
        return None

    def _check_issuer(self, page: Page, issuer: str | None) -> None:
        named, root = page.document["issuer"], root_of(self._endpoint)
        accepted = [issuer] if issuer else [root, f"{root}/"]
        if not any(self._habits.same_issuer(named, sent) for sent in accepted):
            raise Stop("oauth_issuer_mismatch", f"the issuer is {named} and not {accepted[0]}, in {page.url}")

    def _guess(self, base: httpx.URL, misses: list[Stop]) -> None:
        """Stop the client, unless some metadata names the endpoints that it guesses at `base`."""
        guessed = {"registration_endpoint": "/register", "authorization_endpoint": "/authorize"}
        for page in self._pages.read.values():
            if all(page.document.get(name) == root_of(base) + path for name, path in guessed.items()):
                return
        raise _most_telling(misses or [Stop("oauth_metadata_missing", "the issuer is no http or https URL")])


def _most_telling(misses: list[Stop]) -> Stop:
    """Return the first fault that is more than a missing document, or else the first of all."""
    return min(misses, key=lambda miss: miss.finding == "oauth_metadata_missing")
