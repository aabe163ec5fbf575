"""Times lean-mcp against lean-lsp-mcp and plain `lean`. Run `python -m tools.bench --help`."""
