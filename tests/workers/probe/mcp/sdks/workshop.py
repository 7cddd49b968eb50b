"""A server of the official SDK with things to use: over stdio, or with SOCKET_FD ISSUER behind a login."""

import json
import socket
import sys
from urllib.request import urlopen

from mcp.types import ToolAnnotations

try:
    from mcp.server.mcpserver import Context, MCPServer
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

options = {}
if sys.argv[1:]:
    from mcp.server.auth.provider import AccessToken
    from mcp.server.auth.settings import AuthSettings

    listener, issuer = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"

    class Verifier:
        async def verify_token(self, token):
            with urlopen(f"{issuer}/introspect", token.encode()) as reply:
                known = json.load(reply)
            if known.get("resource") != url:
                return None
            return AccessToken(token=token, client_id="any", scopes=known["scope"].split(), resource=url)

    auth = AuthSettings(issuer_url=issuer, resource_server_url=url, required_scopes=["notes"])
    options = {"token_verifier": Verifier(), "auth": auth}

server = MCPServer("workshop", log_level="ERROR", **options)


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
async def count(to: int, ctx: Context) -> int:
    """Count, and say how far it has got."""
    for number in range(1, to + 1):
        await ctx.report_progress(number, to)
    return to


@server.tool()
def erase(what: str) -> str:
    """Erase something."""
    raise RuntimeError("It must not be called unasked.")


@server.resource("notes://today")
def today() -> str:
    return "Buy milk."


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if options:
    import uvicorn

    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
else:
    server.run()
