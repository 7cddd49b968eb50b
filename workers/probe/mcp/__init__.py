"""This package finds out which era of the MCP protocol a server speaks, and talks to it in that era.

An era is one of three ways to talk to a server. In the `modern` era each request stands alone. In the
`handshake` era a session begins with `initialize`. The `sse` era is the handshake over the older HTTP+SSE
transport.
"""
