"""This package describes what the official MCP clients reject.

The rules were taken from the clients' source code, and tests confirm them by running the clients.
"""
