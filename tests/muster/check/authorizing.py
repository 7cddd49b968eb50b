"""An authorization server built on Authlib, at which the user always agrees."""

import secrets
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import grants
from authlib.oauth2.rfc7636 import CodeChallenge
from flask import Flask, request
from werkzeug.serving import make_server

DOCUMENT = "https://client.test/muster.json"
SECRET = "hunter2hunter2"


def client(name, secret=None, redirect_uri=None, grant_types=("authorization_code", "refresh_token")):
    return SimpleNamespace(
        client_id=name,
        get_client_id=lambda: name,
        get_allowed_scope=lambda scope: scope or "",
        check_redirect_uri=lambda uri: uri == redirect_uri or not redirect_uri,
        check_client_secret=lambda given: given == secret,
        check_endpoint_auth_method=lambda method, _: (method == "none") == (secret is None),
        check_response_type=lambda kind: kind == "code",
        check_grant_type=lambda kind: kind in grant_types,
    )


@contextmanager
def authorizing():
    """Yields its state. A test may change the `metadata`, the `redirect`'s text and a token's `audience`.

    With `rotates`, it issues refresh tokens. Each works once, and using one again revokes every token.
    `fault` is a reply that the token URL gives in place of its own.
    """
    app, codes, tokens = Flask(__name__), {}, {}
    clients = {"mine": client("mine", SECRET), DOCUMENT: client(DOCUMENT)}
    state = SimpleNamespace(metadata={}, redirect=str, audience=None, agrees=True, tokens=tokens, used=[])
    vars(state).update(
        rotates=False,
        fault=None,
        refresh_tokens={},
        spent=set(),
        reused=0,
        asked=[],
    )
    app.config["OAUTH2_REFRESH_TOKEN_GENERATOR"] = lambda **_: (
        secrets.token_hex(16) if state.rotates else None
    )

    class Refresh(grants.RefreshTokenGrant):
        TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "none")
        INCLUDE_NEW_REFRESH_TOKEN = True

        def authenticate_refresh_token(self, token):
            if token in state.spent:
                state.reused += 1
                tokens.clear()
                state.refresh_tokens.clear()
            return state.refresh_tokens.get(token)

        def authenticate_user(self, _):
            return "user"

        def revoke_old_credential(self, old):
            del state.refresh_tokens[old.token]
            state.spent.add(old.token)

    class Grant(grants.AuthorizationCodeGrant):
        TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "none")

        def save_authorization_code(self, code, asked):
            given = dict(asked.payload.data)
            state.asked.append(given)
            assert given["code_challenge_method"] == "S256"
            codes[code] = SimpleNamespace(
                **given, get_redirect_uri=lambda: given["redirect_uri"], get_scope=lambda: given.get("scope")
            )

        def query_authorization_code(self, code, _):
            return codes[code] if code in codes and codes[code].resource == request.form["resource"] else None

        def delete_authorization_code(self, _):
            codes.clear()

        def authenticate_user(self, _):
            return "user"

    def save_token(token, asked):
        state.used.append(asked.client.client_id)
        tokens[token["access_token"]] = token | {"resource": state.audience or request.form["resource"]}
        if refresh := token.get("refresh_token"):
            owner = asked.client.client_id
            state.refresh_tokens[refresh] = SimpleNamespace(
                token=refresh,
                get_scope=lambda: token.get("scope"),
                check_client=lambda one: one.client_id == owner,
            )

    oauth = AuthorizationServer(app, clients.get, save_token)
    oauth.register_grant(Grant, [CodeChallenge()])
    oauth.register_grant(Refresh)

    @app.get("/.well-known/oauth-authorization-server")
    def metadata():
        fields = {
            "issuer": state.issuer,
            "authorization_endpoint": f"{state.issuer}/authorize",
            "token_endpoint": f"{state.issuer}/token",
            "registration_endpoint": f"{state.issuer}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        } | state.metadata
        return {name: value for name, value in fields.items() if value is not None}

    @app.post("/register")
    def register():
        assert request.json["application_type"] == "native"
        name = f"dynamic-{secrets.token_hex(4)}"
        clients[name] = client(name, None, *request.json["redirect_uris"], request.json["grant_types"])
        return {"client_id": name}, 201

    @app.get("/authorize")
    def authorize():
        grant = oauth.get_consent_grant(end_user="user")
        reply = oauth.create_authorization_response(grant_user="user" if state.agrees else None, grant=grant)
        reply.location = state.redirect(f"{reply.location}&iss={state.issuer}")
        return reply

    app.add_url_rule(
        "/token", "token", lambda: state.fault or oauth.create_token_response(), methods=["POST"]
    )
    app.add_url_rule(
        "/introspect", "look", lambda: tokens.get(request.get_data(as_text=True), {}), methods=["POST"]
    )

    server = make_server("127.0.0.1", 0, app)
    state.issuer = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield state
    finally:
        server.shutdown()
