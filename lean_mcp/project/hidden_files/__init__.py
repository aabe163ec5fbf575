"""Which of a project's files are secret, and so kept from the tools and from Lean."""
