"""OAuth logins, each with one thing changed. A case maps URLs to their replies.

In a case, SELF stands for the MCP server's origin, AUTH for the authorization server's, and CLOSED for an
origin that refuses connections. A URL that ends in * stands for every path that the case does not list.
"""

import json

from tests.workers.probe.clients.altered import MISSING
from tests.workers.probe.wire import CLOSE, HOLD, HTML, JSON
from workers.probe.clients.oauth import MEMBERS

ROOT = "SELF/.well-known/oauth-protected-resource"
RESOURCE = f"{ROOT}/mcp"
OAUTH = "AUTH/.well-known/oauth-authorization-server"
OPENID = "AUTH/.well-known/openid-configuration"
NOWHERE = "http://inner.invalid"
OF_OPENID = {
    "jwks_uri": "AUTH/keys",
    "subject_types_supported": ["public"],
    "id_token_signing_alg_values_supported": ["RS256"],
}


def status(code, body="", headers=HTML):
    return code, body if isinstance(body, str) else json.dumps(body), headers


def redirect(target, code=302):
    return status(code, headers={"Location": target})


def challenge(header, code=401):
    return {"SELF/mcp": status(code, headers={"WWW-Authenticate": header} if header else {})}


def resource(**changes):
    return present({"resource": "SELF/mcp", "authorization_servers": ["AUTH"]} | changes)


def server(**changes):
    sound = {
        "issuer": "AUTH",
        "authorization_endpoint": "AUTH/oauth/authorize",
        "token_endpoint": "https://tokens.test/token",
        "registration_endpoint": "AUTH/oauth/register",
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    }
    return present(sound | changes)


def present(members):
    return {name: value for name, value in members.items() if value is not MISSING}


def on_one_host(case):
    """The same case for an MCP server that is its own authorization server."""

    def moved(page):
        return json.loads(json.dumps(page).replace("AUTH", "SELF")) if isinstance(page, dict) else page

    return {url.replace("AUTH", "SELF"): moved(page) for url, page in case.items()}


SOUND = challenge(f'Bearer resource_metadata="{RESOURCE}"') | {RESOURCE: resource(), OAUTH: server()}
SOUND["AUTH/oauth/register"] = status(
    201, {"client_id": "new", "redirect_uris": ["http://127.0.0.1/callback"]}, JSON
)
UNNAMED = SOUND | challenge("Bearer")
BOTH = SOUND | {OPENID: server(**OF_OPENID)}
ONLY_OPENID = BOTH | {OAUTH: status(404)}

FAILURES = {f"HTTP {code}": status(code) for code in (204, 400, 401, 404, 405, 410, 500, 502, 503)} | {
    "a web page": status(200, "<h1>Welcome</h1>"),
    "an array": status(200, [], JSON),
    "an empty object": status(200, {}, JSON),
    "a closed connection": CLOSE,
    "a redirect to another host": redirect(f"{NOWHERE}/metadata"),
}


def _replies():
    places = {
        "the named resource metadata": (SOUND, RESOURCE),
        "the named resource metadata, sound at the root": (SOUND | {ROOT: resource()}, RESOURCE),
        "the first resource path, sound at the root": (UNNAMED | {ROOT: resource()}, RESOURCE),
        "the resource metadata of its own issuer": (on_one_host(SOUND), RESOURCE),
        "the only server metadata": (SOUND, OAUTH),
        "the first server path, sound at the second": (BOTH, OAUTH),
        "the first server path on one host": (on_one_host(BOTH), OAUTH.replace("AUTH", "SELF")),
        "the second server path": (ONLY_OPENID, OPENID),
    }
    for place, (case, url) in places.items():
        for name, page in FAILURES.items():
            yield f"{name} at {place}", case | {url: page}
    for url in (RESOURCE, OAUTH):
        text = json.dumps(SOUND[url])
        forms = {
            "labelled as HTML": status(200, text),
            "with no label": status(200, text, {}),
            "with status 203": status(203, text, JSON),
            "with a byte order mark": status(200, "\ufeff" + text, JSON),
            "with NaN": status(200, text[:-1] + ', "x": NaN}', JSON),
            "cut short": status(200, text[:-1], JSON),
            "in a redirect loop": redirect(url),
        } | {f"after a {code}": redirect(f"{url[:4]}/moved", code) for code in (301, 302, 307)}
        for name, page in forms.items():
            yield f"{url} {name}", SOUND | {url: page, f"{url[:4]}/moved": SOUND[url]}
    yield "403 at the first resource path", UNNAMED | {RESOURCE: status(403), ROOT: resource()}
    yield "403 at every resource path", SOUND | {RESOURCE: status(403), ROOT: status(403)}
    yield "403 at the first server path", BOTH | {OAUTH: status(403)}


def _hosts():
    for name, page in {"hangs": HOLD, "answers 502": status(502), "hangs up": CLOSE}.items():
        yield (
            f"the authorization server {name}",
            SOUND | dict.fromkeys([OAUTH, "AUTH/oauth/register", "AUTH/*"], page),
        )
    for name, origin in {
        "refuses connections": "CLOSED",
        "does not resolve": NOWHERE,
        "is up": "SELF",
    }.items():
        elsewhere = {"registration_endpoint": f"{origin}/new"}
        case = SOUND | {"SELF/new": SOUND["AUTH/oauth/register"]}
        yield f"the registration host {name}", case | {OAUTH: server(**elsewhere)}
        yield (
            f"the unneeded registration host {name}",
            case | {OAUTH: server(**elsewhere, client_id_metadata_document_supported=True)},
        )
    for code in (201, 502):
        mirrored = {OAUTH.replace("AUTH", "SELF"): server(issuer="SELF")}
        mirrored["AUTH/oauth/register"] = (code, *SOUND["AUTH/oauth/register"][1:])
        yield f"the server mirrors the metadata of a host that gives {code}", on_one_host(SOUND) | mirrored
    yield "the resource metadata hangs", SOUND | {RESOURCE: HOLD}
    for name, origin in {"refuses connections": "CLOSED", "does not resolve": NOWHERE}.items():
        named = challenge(f'Bearer resource_metadata="{origin}/metadata"')
        yield f"the authorization server {name}", SOUND | {RESOURCE: resource(authorization_servers=[origin])}
        yield (
            f"the second issuer {name}",
            SOUND | {RESOURCE: resource(authorization_servers=["AUTH", origin])},
        )
        yield f"the named host {name}", SOUND | named
        yield f"the named host {name}, on one host", on_one_host(SOUND) | named


def _challenges():
    elsewhere = SOUND | {RESOURCE: status(404), "SELF/meta": resource()}
    forms = [
        'Bearer resource_metadata="SELF/meta"',
        "Bearer resource_metadata=SELF/meta",
        'bearer realm="x", error="invalid_token", resource_metadata="SELF/meta"',
        'Bearer resource_metadata = "SELF/meta"',
        'Bearer Resource_Metadata="SELF/meta"',
        "Bearer resource_metadata='SELF/meta'",
        'Bearer resource_metadata="/meta"',
        'Bearer resource_metadata=""',
        'Bearer,resource_metadata="SELF/meta"',
        'DPoP resource_metadata="SELF/meta"',
        'Basic realm="x", Bearer resource_metadata="SELF/meta"',
        'resource_metadata="SELF/meta"',
    ]
    for form in forms:
        yield form, elsewhere | challenge(form)
        yield f"{form}, with the well-known path", elsewhere | {RESOURCE: resource()} | challenge(form)
    yield "no challenge", SOUND | challenge(None)
    yield "only Basic", SOUND | challenge(f'Basic resource_metadata="{RESOURCE}"')
    for code in (400, 403):
        for error in ("invalid_token", "insufficient_scope"):
            header = f'Bearer error="{error}", resource_metadata="{RESOURCE}"'
            yield f"{code} with {error}", SOUND | challenge(header, code)


def _identities():
    yield "sound", SOUND
    yield "sound, on one host", on_one_host(SOUND)
    yield "no resource metadata, on one host", on_one_host(UNNAMED | {RESOURCE: status(404)})
    for named in (
        "SELF",
        "SELF/",
        "SELF/mcp/",
        "SELF/m",
        "SELF/mcp/x",
        "SELF/mcp?a=1",
        "AUTH/mcp",
        "urn:mcp",
    ):
        yield f"the resource is {named}", SOUND | {RESOURCE: resource(resource=named)}
    for sent in ("AUTH", "AUTH/"):
        for named in ("AUTH", "AUTH/", "AUTH/other", "SELF"):
            changes = {RESOURCE: resource(authorization_servers=[sent]), OAUTH: server(issuer=named)}
            yield f"sent to {sent}, the issuer is {named}", SOUND | changes
    for url in (f"{OAUTH}/t", f"{OPENID}/t", "AUTH/t/.well-known/openid-configuration", OAUTH):
        for sent, named in (("AUTH/t", "AUTH/t"), ("AUTH/t/", "AUTH/t"), ("AUTH/t", "AUTH/t/")):
            document = server(issuer=named, authorization_endpoint="AUTH/t/authorize", **OF_OPENID)
            changes = {RESOURCE: resource(authorization_servers=[sent]), OAUTH: status(404), url: document}
            yield f"sent to {sent}, the issuer is {named} at {url}", SOUND | changes
    for named in ("SELF/", "AUTH"):
        case = on_one_host(UNNAMED | {RESOURCE: status(404)})
        url = OAUTH.replace("AUTH", "SELF")
        yield f"no resource metadata, the issuer is {named}", case | {url: case[url] | {"issuer": named}}
    for servers in ([], ["auth.test"], ["/auth"], [None], "AUTH"):
        case = SOUND | {RESOURCE: resource(authorization_servers=servers)}
        yield f"authorization_servers is {servers}", case
        yield f"authorization_servers is {servers}, on one host", on_one_host(case)
    offers = {
        "no PKCE": {"code_challenge_methods_supported": MISSING},
        "plain PKCE": {"code_challenge_methods_supported": ["plain"]},
        "an empty list for PKCE": {"code_challenge_methods_supported": []},
        "no code": {"response_types_supported": ["token"]},
        "a plain http token endpoint": {"token_endpoint": "AUTH/token"},
        "a relative token endpoint": {"token_endpoint": "/token"},
        "no registration": {"registration_endpoint": MISSING},
        "only client ID metadata": {
            "registration_endpoint": MISSING,
            "client_id_metadata_document_supported": True,
        },
        "an unknown member that is null": {"x": None},
    }
    for name, changes in offers.items():
        yield name, SOUND | {OAUTH: server(**changes)}


def _guesses():
    """The endpoints are at the paths that a client guesses when it has no metadata."""
    usual = {"registration_endpoint": "AUTH/register", "authorization_endpoint": "AUTH/authorize"}
    case = SOUND | {OAUTH: server(**usual), "AUTH/register": SOUND["AUTH/oauth/register"]}
    changes = {
        "502 before sound metadata": {OAUTH: status(502), OPENID: server(**usual, **OF_OPENID)},
        "metadata that Python rejects": {OAUTH: server(**usual, op_tos_uri="none")},
        "no server metadata": {OAUTH: status(404)},
    }
    for name, change in changes.items():
        yield f"usual endpoints, {name}", case | change
        yield f"usual endpoints on one host, {name}", on_one_host(case | change)


def _members():
    """Each member that any client knows in either kind of server metadata is tried in both kinds."""
    of_servers = MEMBERS["oauth"] + MEMBERS["openid"]
    for case, url, rules in (
        (SOUND, RESOURCE, MEMBERS["resource"]),
        (SOUND, OAUTH, of_servers),
        (ONLY_OPENID, OPENID, of_servers),
    ):
        for name in dict(rules):
            for value in [None, "yes", *[MISSING] * (name in case[url])]:
                shown = "missing" if value is MISSING else json.dumps(value)
                yield f"{name} is {shown} at {url}", case | {url: present(case[url] | {name: value})}
    for value in (5, "", [5], {}):
        for name in ("scopes_supported", "jwks_uri"):
            yield f"the resource's {name} is {value!r}", SOUND | {RESOURCE: resource(**{name: value})}
        for name in ("scopes_supported", "registration_endpoint", "client_id_metadata_document_supported"):
            yield f"the server's {name} is {value!r}", SOUND | {OAUTH: server(**{name: value})}


LOGINS = {
    "hosts": dict(_hosts()),
    "replies": dict(_replies()),
    "challenges": dict(_challenges()),
    "identities": dict(_identities()),
    "guesses": dict(_guesses()),
    "members": dict(_members()),
}
