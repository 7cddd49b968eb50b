"""Gets an OAuth token for a server, starting from the login metadata that a check has found.

Each step is recorded for the report, and the login stops at the first step that fails.
"""

import re
import time
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from authlib.common.security import generate_token
from authlib.oauth2 import OAuth2Client
from msgspec.structs import replace

from muster.check.login import browser, tokens
from muster.check.login.tokens import Document, document_in, how_it_ended
from muster.check.options import LoginOptions
from muster_core.catalog.masking import MASK
from muster_core.catalog.sign_ins import Grant
from muster_core.records.explanation import AuthLink
from workers.probe import (
    Exchange,
    Failure,
    Observation,
    host_of,
    is_local,
    parse_url,
)

_NEEDED_LINKS = ("resource", "server metadata", "endpoints", "PKCE")
_SCOPE = re.compile(r'(?<![\w-])scope\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_OFFLINE = "offline_access"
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

    async def grant(self) -> Grant | None:
        """Sign in and return the tokens. If a step fails, record why in `links` and return None."""
        try:
            resource, server = await self._discover()
            scope = self._scope(resource, server)
            with browser.listening(self._options.port) as callback:
                client = await self._identify(server, callback.uri, scope)
                target = str(resource.get("resource") or self._exchange.url.copy_with(query=None))
                code, verifier = await self._authorize(server, client, callback, target, scope)
            form = {"code": code, "code_verifier": verifier, "redirect_uri": callback.uri}
            return await self._redeem(replace(client, resource=target), form)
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

    def _scope(self, resource: Document, server: Document) -> str | None:
        """Return the scope to ask for: that of --scope, else of the 401 reply, else of the metadata.

        A sign-in that is to be kept adds `offline_access`, without which some servers give no refresh token.
        """
        refusal, supported = self._stranger.decisive, resource.get("scopes_supported")
        asked = _SCOPE.search(refusal.headers.get("www-authenticate", "")) if refusal else None
        listed = " ".join(map(str, supported)) if isinstance(supported, list) else None
        scopes = (self._options.scope or (asked and (asked[1] or asked[2])) or listed or "").split()
        if (
            self._options.lasting
            and _OFFLINE in _listed(server, "scopes_supported")
            and _OFFLINE not in scopes
        ):
            scopes.append(_OFFLINE)
        return " ".join(scopes) or None

    async def _identify(self, server: Document, redirect_uri: str, scope: str | None) -> Grant:
        """Return a grant without tokens that names the OAuth client, registering a new client if necessary.

        As the specification asks, this prefers a client that is already registered, then a client ID metadata
        document, and then dynamic registration.
        """
        options, takes_document = self._options, server.get("client_id_metadata_document_supported") is True
        offered = _listed(server, "token_endpoint_auth_methods_supported")
        client = partial(Grant, token_url=_endpoint(server, "token_endpoint"), resource="")
        secret_method = next((name for name in _SECRET_METHODS if name in offered), _SECRET_METHODS[0])
        if options.client_id:
            self._note("client", "registered beforehand, from --client-id")
            method = secret_method if options.client_secret else "none"
            return client(
                client_id=options.client_id, client_secret=options.client_secret or "", auth_method=method
            )
        if options.metadata_url and takes_document:
            self._note("client", f"the metadata document {options.metadata_url}")
            return client(client_id=options.metadata_url)
        if not server.get("registration_endpoint"):
            other = ", or publish a metadata document and pass --client-metadata-url" * takes_document
            raise _Broken(
                "client",
                "the server offers no dynamic registration; register a client for "
                f"http://127.0.0.1:PORT/callback and pass --client-id and --callback-port{other}",
            )
        wish: Document = {
            "client_name": "Muster",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none" if "none" in offered or not offered else secret_method,
        }
        if options.lasting and "refresh_token" in (
            _listed(server, "grant_types_supported") or ["refresh_token"]
        ):
            wish["grant_types"].append("refresh_token")
        if options.lasting and scope:
            wish["scope"] = scope
        url, headers = _endpoint(server, "registration_endpoint"), {"Content-Type": "application/json"}
        given = await self._post("client", url, headers, msgspec.json.encode(wish), "client_id")
        secret = str(given.get("client_secret") or "")
        self._secrets += [secret] if secret else []
        method = given.get("token_endpoint_auth_method") or (secret_method if secret else "none")
        if method not in ("none", *_SECRET_METHODS):
            raise _Broken("client", f"it was registered for {method}, which Muster did not ask for")
        self._note("client", f"registered dynamically, as {given['client_id']}")
        return client(client_id=given["client_id"], client_secret=secret, auth_method=method)

    async def _authorize(
        self, server: Document, client: Grant, callback: browser.Callback, target: str, scope: str | None
    ) -> tuple[str, str]:
        """Have the user sign in through the browser, and return the OAuth code and its PKCE verifier."""
        verifier = generate_token(64)
        # OpenID Connect ignores `offline_access` unless the user is asked for consent.
        extra = {"prompt": "consent"} if _OFFLINE in (scope or "").split() else {}
        url, state = OAuth2Client[Any, Any](
            None, client.client_id, scope=scope, redirect_uri=callback.uri, code_challenge_method="S256"
        ).create_authorization_url(
            _endpoint(server, "authorization_endpoint"), code_verifier=verifier, resource=target, **extra
        )
        try:
            answer = await callback.visit(url, self._options.opens_browser, takes_paste=self._options.lasting)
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

    async def _redeem(self, grant: Grant, form: dict[str, str]) -> Grant:
        """Exchange the authorization code in `form` for tokens, and return the grant with those tokens."""
        url, headers, body = tokens.token_request(grant, {"grant_type": "authorization_code"} | form)
        self._secrets += headers.get("Authorization", "").split()[1:]
        now = time.time()
        given = await self._post("token", url, headers, body, "access_token")
        self._secrets.append(given["access_token"])
        if not tokens.has_bearer_token(given):
            raise _Broken("token", f"it is not a usable bearer token; its type is {given.get('token_type')}")
        self._note("token", f"issued for {given['expires_in']} s" if "expires_in" in given else "issued")
        return tokens.with_tokens(grant, given, now)

    async def _read(self, url: str) -> Document:
        self._exchange.clock.renew()
        step, body = await self._exchange.get("oauth", parse_url(url, self._exchange.url), "application/json")
        if not (step.succeeded and (document := document_in(body))):
            raise _Broken("discovery", f"{url} gave {how_it_ended(step)} when it was read again")
        return document

    async def _post(self, link: str, url: str, headers: dict[str, str], body: bytes, wanted: str) -> Document:
        """Send a POST to the authorization server, and return its JSON reply.

        If the reply lacks the field `wanted`, the login fails at the step named `link`.
        """
        step, document = await tokens.post(self._exchange, link, url, headers, body)
        if not (step.succeeded and isinstance(document.get(wanted), str) and document[wanted]):
            said = _error_in(document) or (f"no {wanted} in a JSON object" if step.succeeded else "")
            raise _Broken(link, f"{url} gave {how_it_ended(step)}" + (said and f", {said}"))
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


def _listed(server: Document, name: str) -> list[Any]:
    return found if isinstance(found := server.get(name), list) else []


def _error_in(fields: Document) -> str:
    return ": ".join(str(fields[name]) for name in ("error", "error_description") if fields.get(name))
