"""An MCP server that turns a coding agent into a Lean 4 prover."""

__version__ = "0.1.0"
