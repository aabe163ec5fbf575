"""MCP tools and the text of their replies."""
