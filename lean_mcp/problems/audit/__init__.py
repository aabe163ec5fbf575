"""Compares two builds of a project by meaning, for audits and for folders that are problems."""
