"""One file for each MCP tool: its arguments, its call into the API, and its reply."""
