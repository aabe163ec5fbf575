"""Library search, local and remote."""
