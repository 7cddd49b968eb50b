"""A server of the official SDK, run by that SDK's own environment: server.py SOCKET_FD MODE..."""

import socket
import sys

import uvicorn

descriptor, *modes = sys.argv[1:]
options = {"stateless_http": "stateless" in modes, "json_response": "json" in modes}

try:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("official")
except ImportError:
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("official", **options)
    options = {}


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


app = server.sse_app() if "http+sse" in modes else server.streamable_http_app(**options)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(descriptor))])
