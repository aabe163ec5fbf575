"""One typed async operation per tool. MCP and the command line both call these."""
