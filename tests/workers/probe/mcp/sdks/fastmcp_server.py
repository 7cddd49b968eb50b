"""A server of PyPI's fastmcp, run by its own environment: fastmcp_server.py SOCKET_FD MODE..."""

import socket
import sys

import uvicorn
from fastmcp import FastMCP
from mcp.server.streamable_http import StreamableHTTPServerTransport as Transport
from starlette.responses import JSONResponse

descriptor, *modes = sys.argv[1:]
server = FastMCP("built on fastmcp")
transports = []
start = Transport.__init__


def start_and_note(self, *args, **options):
    start(self, *args, **options)
    transports.append(self)


Transport.__init__ = start_and_note


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.custom_route("/sessions", ["GET"])
async def sessions(_):
    return JSONResponse({"given": len(transports), "open": sum(not one.is_terminated for one in transports)})


if "http+sse" in modes:
    app = server.http_app(transport="sse")
else:
    app = server.http_app(stateless_http="stateless" in modes, json_response="json" in modes)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(descriptor))])
