"""MCP and plain JSON over HTTP."""
