"""Gets an OAuth token for a server, starting from the login metadata that a check has found.

Each step is recorded for the report, and the login stops at the first step that fails.
"""

import re
from contextlib import suppress
from typing import Any

import msgspec
from authlib.common.security import generate_token
from authlib.oauth2 import ClientAuth, OAuth2Client
from authlib.oauth2.rfc6749.parameters import prepare_token_request

from muster.check.login import browser
from muster.check.options import LoginOptions
from muster_core.catalog.masking import MASK
from muster_core.records.explanation import AuthLink
from workers.probe import (
    Exchange,
    Failure,
    Observation,
    Step,
    host_of,
    is_local,
    parse_url,
)

Document = dict[str, Any]

_NEEDED_LINKS = ("resource", "server metadata", "endpoints", "PKCE")
_SCOPE = re.compile(r'(?<![\w-])scope\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_TOKEN = re.compile(r"[!-~]+")
_SECRET_METHODS = ("client_secret_basic", "client_secret_post")


class _Broken(Exception):
    """Signals that a step of the login failed. Its arguments are the step's name and what happened."""


class Flow:
    """Carries out one OAuth login to an MCP server, through the user's browser.

    `stranger` is what an earlier check without credentials observed, including where the server's OAuth
    metadata is.
    """

    def __init__(self, exchange: Exchange, stranger: Observation, options: LoginOptions) -> None:
        self.links: list[AuthLink] = []
        """The login's steps so far, each with whether it worked.

        Their text may quote a server, but holds none of the login's secrets.
        """
        self._exchange = exchange
        self._stranger = stranger
        self._options = options
        self._secrets = [options.client_secret] if options.client_secret else []

    async def token(self) -> str | None:
        """Sign in and return the access token. If a step fails, record why in `links` and return None."""
        try:
            resource, server = await self._discover()
            with browser.listening(self._options.port) as callback:
                client = await self._identify(server, callback.uri)
                target = resource.get("resource") or str(self._exchange.url.copy_with(query=None))
                code, verifier = await self._authorize(
                    server, client, callback, target, self._scope(resource)
                )
            body = prepare_token_request(
                "authorization_code", "", callback.uri, code=code, code_verifier=verifier, resource=target
            )
            return await self._redeem(server, client, body)
        except _Broken as broken:
            self._note(broken.args[0], broken.args[1], holds=False)
            return None

    async def _discover(self) -> tuple[Document, Document]:
        """Fetch the OAuth metadata of the MCP server and of its authorization server, and return both.

        The documents are read from the URLs at which the earlier check without credentials found them.
        """
        chain = self._stranger.auth_chain
        if broken := [link.name for link in chain if link.holds is False and link.name in _NEEDED_LINKS]:
            raise _Broken("discovery", f"Muster stops at the broken link under Auth: {broken[0]}")
        places = {link.name: link.text for link in chain if link.holds}
        if "server metadata" not in places:
            raise _Broken("discovery", "no authorization server was found: see Auth")
        resource = await self._read(places["resource metadata"]) if "resource metadata" in places else {}
        server = await self._read(places["server metadata"])
        if "authorization_endpoint" not in server:
            raise _Broken("discovery", "the authorization server has no page to sign in at")
        self._note("discovery", f"the issuer is {server.get('issuer')}")
        return resource, server

    def _scope(self, resource: Document) -> str | None:
        """Return the scope to ask for: that of --scope, else of the 401 reply, else of the metadata."""
        refusal, supported = self._stranger.decisive, resource.get("scopes_supported")
        asked = _SCOPE.search(refusal.headers.get("www-authenticate", "")) if refusal else None
        listed = " ".join(map(str, supported)) if isinstance(supported, list) else None
        return self._options.scope or (asked and (asked[1] or asked[2])) or listed or None

    async def _identify(self, server: Document, redirect_uri: str) -> ClientAuth:
        """Return the OAuth client to sign in as, registering a new one if necessary.

        As the specification asks, this prefers a client that is already registered, then a client ID metadata
        document, and then dynamic registration.
        """
        options, takes_document = self._options, server.get("client_id_metadata_document_supported") is True
        offered = server.get("token_endpoint_auth_methods_supported")
        offered = offered if isinstance(offered, list) else []
        secret_method = next((name for name in _SECRET_METHODS if name in offered), _SECRET_METHODS[0])
        if options.client_id:
            self._note("client", "registered beforehand, from --client-id")
            method = secret_method if options.client_secret else "none"
            return ClientAuth(options.client_id, options.client_secret, method)
        if options.metadata_url and takes_document:
            self._note("client", f"the metadata document {options.metadata_url}")
            return ClientAuth(options.metadata_url, None, "none")
        if not server.get("registration_endpoint"):
            other = ", or publish a metadata document and pass --client-metadata-url" * takes_document
            raise _Broken(
                "client",
                "the server offers no dynamic registration; register a client for "
                f"http://127.0.0.1:PORT/callback and pass --client-id and --callback-port{other}",
            )
        wish = {
            "client_name": "Muster",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none" if "none" in offered or not offered else secret_method,
        }
        url, headers = _endpoint(server, "registration_endpoint"), {"Content-Type": "application/json"}
        given = await self._post("client", url, headers, msgspec.json.encode(wish), "client_id")
        secret = str(given.get("client_secret") or "")
        self._secrets += [secret] if secret else []
        method = given.get("token_endpoint_auth_method") or (secret_method if secret else "none")
        if method not in ("none", *_SECRET_METHODS):
            raise _Broken("client", f"it was registered for {method}, which Muster did not ask for")
        self._note("client", f"registered dynamically, as {given['client_id']}")
        return ClientAuth(given["client_id"], secret, method)

    async def _authorize(
        self, server: Document, client: ClientAuth, callback: browser.Callback, target: str, scope: str | None
    ) -> tuple[str, str]:
        """Have the user sign in through the browser, and return the OAuth code and its PKCE verifier."""
        verifier = generate_token(64)
        url, state = OAuth2Client[Any, Any](
            None, client.client_id, scope=scope, redirect_uri=callback.uri, code_challenge_method="S256"
        ).create_authorization_url(
            _endpoint(server, "authorization_endpoint"), code_verifier=verifier, resource=target
        )
        try:
            answer = await callback.visit(url)
        except TimeoutError:
            why = f"the browser did not come back in {browser.WAIT_SECONDS} s; is {callback.uri} allowed?"
            raise _Broken("authorization", why) from None
        if answer.get("state") != state:
            raise _Broken("authorization", "the redirect does not repeat the state that was sent")
        # RFC 9207: nothing in an answer from another issuer may be used or shown, not even its error.
        if "iss" in answer and answer["iss"] != server.get("issuer"):
            raise _Broken("authorization", f"the redirect's iss is {answer['iss']}, which is not the issuer")
        if "iss" not in answer and server.get("authorization_response_iss_parameter_supported") is True:
            raise _Broken("authorization", "the redirect lacks the iss that the metadata promises")
        if "code" not in answer:
            raise _Broken("authorization", _error_in(answer) or "the redirect holds no code")
        self._secrets += [answer["code"], verifier]
        self._note("authorization", f"a code for {target}" + (f", with the scope {scope}" if scope else ""))
        return answer["code"], verifier

    async def _redeem(self, server: Document, client: ClientAuth, body: str) -> str:
        """Exchange the authorization code in `body` for an access token, and return the token."""
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        url, headers, body = client.prepare("POST", _endpoint(server, "token_endpoint"), form, body)
        self._secrets += headers.get("Authorization", "").split()[1:]
        given = await self._post("token", url, dict(headers), body.encode(), "access_token")
        token: str = given["access_token"]
        self._secrets.append(token)
        if str(given.get("token_type", "bearer")).lower() != "bearer" or not _TOKEN.fullmatch(token):
            raise _Broken("token", f"it is not a usable bearer token; its type is {given.get('token_type')}")
        self._note("token", f"issued for {given['expires_in']} s" if "expires_in" in given else "issued")
        return token

    async def _read(self, url: str) -> Document:
        self._exchange.clock.renew()
        step, body = await self._exchange.get("oauth", parse_url(url, self._exchange.url), "application/json")
        if not (step.succeeded and (document := _document(body))):
            raise _Broken("discovery", f"{url} gave {_seen(step)} when it was read again")
        return document

    async def _post(self, link: str, url: str, headers: dict[str, str], body: bytes, wanted: str) -> Document:
        """Send a POST to the authorization server, and return its JSON reply.

        If the reply lacks the field `wanted`, the login fails at the step named `link`. Private addresses are
        refused unless the user has allowed them. Redirects are not followed, since the body may hold secrets.
        """
        headers |= {"Accept": "application/json"}
        self._exchange.clock.renew()
        step, data = await self._exchange.document(link, parse_url(url), headers, body)
        document = _document(data)
        if not (step.succeeded and isinstance(document.get(wanted), str) and document[wanted]):
            said = _error_in(document) or (f"no {wanted} in a JSON object" if step.succeeded else "")
            raise _Broken(link, f"{url} gave {_seen(step)}" + (said and f", {said}"))
        return document

    def _note(self, name: str, text: str, holds: bool = True) -> None:
        """Record a step for the report, with the login's own secrets masked."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, MASK)
        self.links.append(AuthLink(name, holds, text))


def _endpoint(server: Document, name: str) -> str:
    """Return the URL in the metadata's field `name`, provided that it uses https or is on loopback."""
    with suppress(Failure):
        url = parse_url(str(server.get(name)))
        if url.scheme == "https" or is_local(url):
            return str(url)
        raise _Broken("discovery", f"the {name} is plain http, at {host_of(url)}")
    raise _Broken("discovery", f"the {name} is not a URL")


def _document(body: bytes) -> Document:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(body, type=Document)
    return {}


def _error_in(fields: Document) -> str:
    return ": ".join(str(fields[name]) for name in ("error", "error_description") if fields.get(name))


def _seen(step: Step) -> str:
    """Return a few words on how a request ended, such as "HTTP 404"."""
    if step.failure and step.failure.reason == "address_refused":
        return "no answer, as its address is private (see --allow-networks)"
    return step.failure.reason if step.failure else f"HTTP {step.status}"
