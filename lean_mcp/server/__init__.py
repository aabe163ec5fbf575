"""The MCP server, on every transport."""
