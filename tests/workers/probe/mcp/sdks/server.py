"""A server of the official SDK or of fastmcp, run by its own environment: server.py SOCKET_FD MODE..."""

import socket
import sys
from importlib.util import find_spec

import uvicorn
from mcp.server.streamable_http import StreamableHTTPServerTransport as Transport
from starlette.responses import JSONResponse

descriptor, *modes = sys.argv[1:]
options = {"stateless_http": "stateless" in modes, "json_response": "json" in modes}

if find_spec("fastmcp"):
    from fastmcp import FastMCP

    server = FastMCP("built on fastmcp")
elif find_spec("mcp.server.mcpserver"):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("official")
else:
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("official", **options)
    options = {}

transports, start = [], Transport.__init__


def start_and_note(self, *args, **more):
    start(self, *args, **more)
    transports.append(self)


Transport.__init__ = start_and_note


@server.custom_route("/sessions", ["GET"])
async def sessions(_):
    return JSONResponse({"given": len(transports), "open": sum(not one.is_terminated for one in transports)})


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def shout(text: str) -> str:
    """Repeat the text in capitals."""
    return text.upper()


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if find_spec("fastmcp"):
    app = server.http_app(transport="sse") if "http+sse" in modes else server.http_app(**options)
else:
    app = server.sse_app() if "http+sse" in modes else server.streamable_http_app(**options)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(descriptor))])
