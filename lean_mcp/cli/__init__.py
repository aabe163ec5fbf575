"""The `lean-mcp` command."""
