"""An MCP server that turns a coding agent into a Lean 4 prover."""
