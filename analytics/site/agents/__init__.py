"""Offers the site's figures to agents and MCP clients, as an MCP server and as a registry API."""
