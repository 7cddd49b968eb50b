"""Checks a stdio server, which is a local command that speaks MCP on its standard input and output.

Only `muster check` runs such commands. The workers have no code that could.
"""
