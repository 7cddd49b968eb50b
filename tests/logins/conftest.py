"""An authorization server of Authlib, and a server of the official SDK that trusts it."""

import threading
from pathlib import Path

import pytest
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, grants
from flask import Flask, request
from werkzeug.serving import make_server

from tests.workers.probe.mcp.test_official_sdks import listening, python_of


class Authority(ClientMixin):
    """Also its one client, and the backend of the server's tools."""

    def reset(self):
        self.secret, self.method = "s3cret-of-the-client", "client_secret_basic"
        self.keys, self.tokens, self.issued = {"first-key-0001"}, set(), 0
        self.backend, self.calls = 200, []

    def get_client_id(self):
        return "monitor"

    def check_client_secret(self, secret):
        return secret == self.secret

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.method

    def check_grant_type(self, grant_type):
        return grant_type == "client_credentials"

    def get_allowed_scope(self, scope):
        return scope or ""

    def save(self, token, _):
        self.tokens.add(f"Bearer {token['access_token']}")
        self.issued += 1

    def admit(self):
        key = request.headers.get("x-key") or request.args.get("key")
        return "", 200 if key in self.keys or request.headers.get("authorization") in self.tokens else 401

    def serve_tool(self, table):
        self.calls.append(table)
        return "", self.backend


class Grant(grants.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "client_secret_post")


@pytest.fixture(scope="package")
def servers():
    authority, app = Authority(), Flask(__name__)
    oauth = AuthorizationServer(app, lambda id: authority if id == "monitor" else None, authority.save)
    oauth.register_grant(Grant)
    app.post("/token", endpoint="token")(lambda: oauth.create_token_response())
    app.get("/admit")(authority.admit)
    app.get("/backend/<table>")(authority.serve_tool)
    http = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=http.serve_forever, args=[0.05], daemon=True).start()
    authority.url = f"http://127.0.0.1:{http.port}"
    try:
        with listening([python_of("mcp-2"), Path(__file__).parent / "server.py"], [authority.url]) as origin:
            authority.mcp = origin
            yield authority
    finally:
        http.shutdown()
        http.server_close()


@pytest.fixture
def own(servers):
    servers.reset()
    return servers
