"""Serves the demo's servers, each with its own TLS setup, hosting platform, SDK and tools.

There is one port for each TLS setup, and one for plain http.
"""

import json
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme

from muster.lab.demo_properties import IDENTITY_HOSTS, TLS_SETUPS, ServerProperties, TlsSetup, properties_of
from muster.lab.listener import Lab, Request
from muster.lab.script import PLATFORM, PLATFORM_HEADER, Server, population
from muster.lab.servers import JSON_LABEL, Reply, event, reply_to

_HEADERS = {
    PLATFORM: PLATFORM_HEADER,
    "cloudflare": "Cf-Ray: lab\r\n",
    "vercel": "X-Vercel-Id: lab\r\n",
    "render": "Rndr-Id: lab\r\n",
}
_RESOURCE, _ISSUER = "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server"


class DemoServers:
    """Runs the demo's servers, and knows their URLs."""

    def __init__(self, fault: Callable[[Request], Reply | None]) -> None:
        """Prepare the servers. `fault` is called first with each request, and may make that request fail."""
        self._fault = fault
        self._servers = {server.path: server for server in population()}
        self._tls_setups = {
            server.host: properties.tls_setup
            for server in self._servers.values()
            if (properties := properties_of(server)).live_tls
        }
        # One official client refuses a login over plain http, so most of the demo's logins would be broken.
        self._tls_setups |= dict.fromkeys(IDENTITY_HOSTS, TLS_SETUPS[0])
        self._ipv6 = {server.host for server in self._servers.values() if properties_of(server).ipv6}
        self._ports: dict[TlsSetup | None, int] = {}

    @contextmanager
    def listening(self, ca_file: Path) -> Iterator["DemoServers"]:
        """Start the servers, and write the root certificates that a probe must trust to `ca_file`.

        The certificates' private keys never leave this process.
        """
        authorities = {
            tls_setup: trustme.CA(organization_name=tls_setup.certificate_issuer) for tls_setup in TLS_SETUPS
        }
        ca_file.write_bytes(b"".join(authority.cert_pem.bytes() for authority in authorities.values()))
        with ExitStack() as stack:
            for tls_setup in (*TLS_SETUPS, None):
                tls = self._context(tls_setup, authorities[tls_setup]) if tls_setup else None
                lab = Lab(lambda request: self._fault(request) or self._reply(request), 0.02, tls)
                self._ports[tls_setup] = stack.enter_context(lab.listening()).port
            yield self

    def urls(self) -> dict[Server, str]:
        return {server: self._origin(server.host) + path for path, server in self._servers.items()}

    def unlisted_url(self) -> str:
        """Return the URL of a working demo server that Muster does not monitor yet.

        The user can submit this URL to see how a new server is added.
        """
        return self._origin("mcp.newcomer.test") + "/modern/mcp"

    def has_ipv6(self, host: str) -> bool:
        return host in self._ipv6

    def _origin(self, host: str) -> str:
        tls_setup = self._tls_setups.get(host)
        return f"{'https' if tls_setup else 'http'}://{host}:{self._ports[tls_setup]}"

    def _context(self, tls_setup: TlsSetup, authority: trustme.CA) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.maximum_version = ssl.TLSVersion[tls_setup.tls_version.replace(".", "_")]
        # A check only asks whether HTTP/2 would be agreed, and speaks HTTP/1.1.
        context.set_alpn_protocols(["h2", "http/1.1"] if tls_setup.http2 else ["http/1.1"])
        authority.issue_cert(
            *(host for host, own in self._tls_setups.items() if own == tls_setup)
        ).configure_cert(context)
        return context

    def _reply(self, request: Request) -> Reply | None:
        server = self._servers.get(request.target.removeprefix(_RESOURCE))
        if request.target == _ISSUER:
            return _document(_issuer_metadata(self._origin(request.host)))
        if not server or server.kind in ("sse", "hanging"):
            return None
        properties = properties_of(server)
        if request.target.startswith(_RESOURCE):
            resource = self._origin(server.host) + server.path
            return _document(
                {"resource": resource, "authorization_servers": [self._origin(properties.issuer_host)]}
            )
        reply = reply_to(server.kind, request.method, request.body)
        body = reply.body
        if server.kind == "streaming" and body.startswith(b"event:"):
            body = event("message", _in_own_words(body.partition(b"data: ")[2], properties))
        elif body.startswith(b"{"):
            body = _in_own_words(body, properties)
        return Reply(reply.status, body, reply.headers + _HEADERS.get(properties.platform or "", ""))


def _in_own_words(body: bytes, properties: ServerProperties) -> bytes:
    """Rewrite a JSON-RPC message with the server's own tool names, in the style of the server's SDK."""
    message = json.loads(
        body.replace(b"notes", properties.topic.encode()).replace(b"workspace", properties.place.encode())
    )
    if properties.null_cursor and "tools" in message.get("result", {}):
        message["result"]["nextCursor"] = None
    if properties.sdk == "typescript" and "result" in message:
        message = {"result": message["result"]} | message
    if properties.sdk == "python" and "error" in message:
        message |= {"id": "server-error", "error": {"code": -32600, "message": "No session"}}
    return json.dumps(message, separators=None if properties.sdk == "unknown" else (",", ":")).encode()


def _issuer_metadata(issuer: str) -> dict[str, object]:
    return {
        "issuer": issuer,
        "authorization_endpoint": f"{issuer}/authorize",
        "token_endpoint": f"{issuer}/token",
        "registration_endpoint": f"{issuer}/register",
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    }


def _document(content: dict[str, object]) -> Reply:
    return Reply(200, json.dumps(content).encode(), JSON_LABEL)
