"""Proof search with no model: `lean_try` without tactics, `mend`, and the lemmas of a plan."""
