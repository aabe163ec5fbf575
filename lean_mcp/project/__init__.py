"""Lake projects and Lean toolchains."""
