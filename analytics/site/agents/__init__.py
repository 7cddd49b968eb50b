"""The site in the ecosystem's own forms: an MCP server, and a subregistry."""
