"""A server of the official SDK behind a gateway, which asks the authorization server about each request."""

import socket
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import JSONResponse

descriptor, authority = sys.argv[1:]
server = MCPServer("own")


def ask(path, headers=()):
    try:
        with urlopen(Request(authority + path, headers=dict(headers))) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


@server.tool()
def ping_backend(table: str) -> str:
    """Reads one row of a confidential table."""
    if ask(f"/backend/{table}") != 200:
        raise RuntimeError("the database is away")
    return "fine"


@server.tool()
def drop_everything() -> str:
    return str(ask("/backend/dropped"))


streamable, sse = server.streamable_http_app(), server.sse_app()


async def app(scope, receive, send):
    path = scope.get("path", "/mcp")
    if scope["type"] == "http" and path.startswith(("/mcp", "/sse")):
        shown = [(k.decode(), v.decode()) for k, v in scope["headers"] if k in (b"authorization", b"x-key")]
        if (status := ask(f"/admit?{scope['query_string'].decode()}", shown)) != 200:
            return await JSONResponse({"error": f"unauthorized: {shown}"}, status)(scope, receive, send)
    return await (streamable if path == "/mcp" else sse)(scope, receive, send)


uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(descriptor))])
