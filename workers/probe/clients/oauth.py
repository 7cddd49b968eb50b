"""Lists how each official MCP client finds OAuth metadata, and what it demands of each member.

The rules are taken from the clients' source code, and the differential test holds them against the clients.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from workers.probe.clients.fields import FLAG, TEXT, Kind, Rule, may, must
from workers.probe.clients.official import NOBODY, PYTHON, PYTHON_2, TYPESCRIPT, TYPESCRIPT_2, Clients

Schema = Literal["resource", "oauth", "openid"]

CHALLENGE_SCHEMES = {"typescript-1": ("bearer",), "typescript-2": ("bearer", "dpop")}
"""These clients read `resource_metadata` only from a WWW-Authenticate header that starts with such a scheme.
"""
NAMED_METADATA = re.compile(r'resource_metadata=(?:"([^"]+)"|([^\s,]+))')
ASKS_FOR_SCOPE = re.compile(r'error="?insufficient_scope\b')


class Habits(NamedTuple):
    """Says what one client does where the official clients differ in their search for OAuth metadata."""

    same_issuer: Callable[[str, str], bool]
    """Whether the client accepts the metadata's `issuer` (first) for the URL that it was sent to (second)."""
    survives_no_reply: bool = False
    """Whether the client tries the next URL after a failure of DNS, TLS or the connection."""
    passes_over: tuple[int, ...] = ()
    """The statuses of 500 or more that the client treats like a 404."""
    needs_https_for_tokens: bool = False


def _normal(url: str, empty_path: str) -> str:
    """Spell a URL as the Python clients do, with its host in lower case and no default port."""
    parts = urlsplit(url.strip())
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return parts._replace(netloc=host, path=parts.path or empty_path).geturl()


HABITS = {
    "python-1": Habits(lambda named, sent: _normal(named, "/") == _normal(sent, "/")),
    "python-2": Habits(lambda named, sent: _normal(named, "") == _normal(sent, "")),
    "typescript-1": Habits(lambda named, sent: True, survives_no_reply=True),
    "typescript-2": Habits(
        lambda named, sent: named in (sent, sent.removesuffix("/")),
        passes_over=(502,),
        needs_https_for_tokens=True,
    ),
}


def _scheme(value: Any) -> str:
    """Return the scheme of an absolute URL, or an empty string for any other value."""
    try:
        parts = urlsplit(value.strip() if isinstance(value, str) else "")
        has_host = parts.port != -1 and parts.hostname and " " not in parts.netloc  # a bad port raises
    except ValueError:
        return ""
    return parts.scheme if has_host or parts.scheme not in ("http", "https") else ""


def _list_of(words: str, item: Kind, least: int = 0) -> Kind:
    return Kind(
        words, lambda value: isinstance(value, list) and len(value) >= least and all(map(item.fits, value))
    )


WEB_URL = Kind("an http or https URL", lambda value: _scheme(value) in ("http", "https"))
URL = Kind("an absolute URL", lambda value: bool(_scheme(value)))
_SAFE_URL = Kind(
    "an absolute URL", lambda value: _scheme(value) not in ("", "javascript", "data", "vbscript")
)
_TEXTS = _list_of("an array of strings", TEXT)


def _each(rule: Rule, names: str) -> list[tuple[str, Rule]]:
    return [(name, rule) for name in names.split()]


def _supported(clients: Clients, stems: str) -> list[tuple[str, Rule]]:
    """Return the rules for optional arrays of strings, whose names are the stems with `_supported` added."""
    return [(f"{stem}_supported", may(_TEXTS, clients)) for stem in stems.split()]


def _auth_methods(clients: Clients, endpoints: str) -> list[tuple[str, Rule]]:
    stems = ("endpoint_auth_methods", "endpoint_auth_signing_alg_values")
    return _supported(clients, " ".join(f"{name}_{stem}" for name in endpoints.split() for stem in stems))


_ALL = PYTHON | TYPESCRIPT
_OF_ANY_SERVER = [
    *_each(must(WEB_URL, PYTHON), "issuer authorization_endpoint token_endpoint"),
    *_each(may(WEB_URL, PYTHON), "registration_endpoint revocation_endpoint introspection_endpoint"),
    *_each(may(WEB_URL, PYTHON), "service_documentation op_policy_uri op_tos_uri"),
    ("response_types_supported", may(_TEXTS, PYTHON, take_null=NOBODY)),
    *_supported(PYTHON, "ui_locales"),
    *_auth_methods(PYTHON, "revocation introspection"),
    *_supported(PYTHON_2, "authorization_grant_profiles"),
    ("authorization_response_iss_parameter_supported", may(FLAG, PYTHON_2)),
    ("issuer", must(TEXT, TYPESCRIPT)),
    *_each(must(_SAFE_URL, TYPESCRIPT), "authorization_endpoint token_endpoint"),
    ("registration_endpoint", may(_SAFE_URL, TYPESCRIPT)),
    ("response_types_supported", must(_TEXTS, TYPESCRIPT)),
    *_supported(_ALL, "scopes response_modes grant_types code_challenge_methods"),
    *_auth_methods(_ALL, "token"),
    ("client_id_metadata_document_supported", may(FLAG)),
]
MEMBERS: dict[Schema, list[tuple[str, Rule]]] = {
    "resource": [
        ("resource", must(WEB_URL, PYTHON)),
        ("resource", must(URL, TYPESCRIPT)),
        ("authorization_servers", must(_list_of("an array of one or more URLs", WEB_URL, 1), PYTHON)),
        ("authorization_servers", may(_list_of("an array of URLs", _SAFE_URL), TYPESCRIPT)),
        *_each(may(WEB_URL, PYTHON), "jwks_uri resource_policy_uri resource_tos_uri resource_documentation"),
        *_each(may(URL, TYPESCRIPT), "jwks_uri resource_policy_uri resource_tos_uri"),
        ("resource_documentation", may(TEXT, TYPESCRIPT)),
        ("resource_name", may(TEXT)),
        *_supported(_ALL, "scopes bearer_methods resource_signing_alg_values dpop_signing_alg_values"),
        *_supported(_ALL, "authorization_details_types"),
        *_each(may(FLAG), "tls_client_certificate_bound_access_tokens dpop_bound_access_tokens_required"),
    ],
    "oauth": [
        *_OF_ANY_SERVER,
        *_each(may(_SAFE_URL, TYPESCRIPT), "service_documentation revocation_endpoint"),
        ("introspection_endpoint", may(TEXT, TYPESCRIPT)),
        *_auth_methods(TYPESCRIPT, "revocation introspection"),
        *_supported(TYPESCRIPT_2, "dpop_signing_alg_values"),
    ],
    # The TypeScript clients hold a document at an openid-configuration path against OpenID Connect Discovery.
    "openid": [
        *_OF_ANY_SERVER,
        ("jwks_uri", must(_SAFE_URL, TYPESCRIPT)),
        *_each(must(_TEXTS, TYPESCRIPT), "subject_types_supported id_token_signing_alg_values_supported"),
        *_each(may(_SAFE_URL, TYPESCRIPT), "userinfo_endpoint op_policy_uri op_tos_uri"),
        ("service_documentation", may(TEXT, TYPESCRIPT)),
        *_supported(TYPESCRIPT, "acr_values display_values claim_types claims claims_locales ui_locales"),
        *_supported(TYPESCRIPT, "userinfo_signing_alg_values request_object_signing_alg_values"),
        *_supported(TYPESCRIPT, "id_token_encryption_alg_values id_token_encryption_enc_values"),
        *_supported(TYPESCRIPT, "userinfo_encryption_alg_values userinfo_encryption_enc_values"),
        *_supported(TYPESCRIPT, "request_object_encryption_alg_values request_object_encryption_enc_values"),
        *_each(may(FLAG, TYPESCRIPT), "claims_parameter_supported request_parameter_supported"),
        *_each(may(FLAG, TYPESCRIPT), "request_uri_parameter_supported require_request_uri_registration"),
    ],
}


def member_faults(client: str, schema: Schema, document: dict[str, Any]) -> list[str]:
    """Return why the client rejects the document, such as "jwks_uri is null". Each member has one entry."""
    faults = []
    for name, rule in MEMBERS[schema]:
        value, kind = document.get(name), rule.kind
        if client not in rule.clients or kind.fits(value):
            continue
        if name not in document:
            faults += [f"{name} is missing"] * rule.required
        elif value is None:
            faults += [f"{name} is null"] * (client not in rule.take_null)
        elif not any(client in clients and takes(value) for clients, takes in kind.lenient):
            faults.append(f"{name} is not {kind.words}")
    return faults
