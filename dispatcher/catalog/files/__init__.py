"""Reads lists of servers from text, CSV, Markdown, Excel workbooks and the config files of MCP clients."""
