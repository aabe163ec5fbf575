"""The rate of `lean-mcp batch` beside cold `lean` runs and a pool of Lean REPLs."""
