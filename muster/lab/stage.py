"""Serves the demo's servers with their traits, from one port for each kind of TLS and one without."""

import json
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme

from muster.lab.listener import Lab, Request
from muster.lab.script import PLATFORM, PLATFORM_HEADER, Server, population
from muster.lab.servers import JSON_LABEL, Reply, event, reply_to
from muster.lab.traits import FRONTS, Front, Traits, traits_of

_HEADERS = {
    PLATFORM: PLATFORM_HEADER,
    "cloudflare": "Cf-Ray: lab\r\n",
    "vercel": "X-Vercel-Id: lab\r\n",
    "render": "Rndr-Id: lab\r\n",
}
_RESOURCE, _ISSUER = "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server"


class Stage:
    def __init__(self, fault: Callable[[Request], Reply | None]) -> None:
        """`fault` sees each request first."""
        self._fault = fault
        self._servers = {server.path: server for server in population()}
        self._fronts = {
            server.host: traits.front
            for server in self._servers.values()
            if (traits := traits_of(server)).live_tls
        }
        self._ipv6 = {server.host for server in self._servers.values() if traits_of(server).ipv6}
        self._ports: dict[Front | None, int] = {}

    @contextmanager
    def listening(self, ca_file: Path) -> Iterator["Stage"]:
        """Writes the trust roots that a probe needs to `ca_file`. Their keys never leave this process."""
        authorities = {front: trustme.CA(organization_name=front.certificate_issuer) for front in FRONTS}
        ca_file.write_bytes(b"".join(authority.cert_pem.bytes() for authority in authorities.values()))
        with ExitStack() as stack:
            for front in (*FRONTS, None):
                tls = self._context(front, authorities[front]) if front else None
                lab = Lab(lambda request: self._fault(request) or self._reply(request), 0.02, tls)
                self._ports[front] = stack.enter_context(lab.listening()).port
            yield self

    def urls(self) -> dict[Server, str]:
        return {server: self._origin(server.host) + path for path, server in self._servers.items()}

    def unlisted_url(self) -> str:
        """A working server that is not in the catalog."""
        return self._origin("mcp.newcomer.test") + "/modern/mcp"

    def has_ipv6(self, host: str) -> bool:
        return host in self._ipv6

    def _origin(self, host: str) -> str:
        front = self._fronts.get(host)
        return f"{'https' if front else 'http'}://{host}:{self._ports[front]}"

    def _context(self, front: Front, authority: trustme.CA) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.maximum_version = ssl.TLSVersion[front.tls_version.replace(".", "_")]
        # A check only asks whether HTTP/2 would be agreed, and speaks HTTP/1.1.
        context.set_alpn_protocols(["h2", "http/1.1"] if front.http2 else ["http/1.1"])
        authority.issue_cert(*(host for host, own in self._fronts.items() if own == front)).configure_cert(
            context
        )
        return context

    def _reply(self, request: Request) -> Reply | None:
        server = self._servers.get(request.target.removeprefix(_RESOURCE))
        if request.target == _ISSUER:
            return _document(_issuer_metadata(self._origin(request.host)))
        if not server or server.kind in ("sse", "hanging"):
            return None
        traits = traits_of(server)
        if request.target.startswith(_RESOURCE):
            resource = self._origin(server.host) + server.path
            return _document(
                {"resource": resource, "authorization_servers": [self._origin(traits.issuer_host)]}
            )
        reply = reply_to(server.kind, request.method, request.body)
        body = reply.body
        if server.kind == "streaming" and body.startswith(b"event:"):
            body = event("message", _in_own_words(body.partition(b"data: ")[2], traits))
        elif body.startswith(b"{"):
            body = _in_own_words(body, traits)
        return Reply(reply.status, body, reply.headers + _HEADERS.get(traits.platform or "", ""))


def _in_own_words(body: bytes, traits: Traits) -> bytes:
    """The message with the server's own tools, as its SDK would write it."""
    message = json.loads(
        body.replace(b"notes", traits.topic.encode()).replace(b"workspace", traits.place.encode())
    )
    if traits.null_cursor and "tools" in message.get("result", {}):
        message["result"]["nextCursor"] = None
    if traits.sdk == "typescript" and "result" in message:
        message = {"result": message["result"]} | message
    if traits.sdk == "python" and "error" in message:
        message |= {"id": "server-error", "error": {"code": -32600, "message": "No session"}}
    return json.dumps(message, separators=None if traits.sdk == "unknown" else (",", ":")).encode()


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
