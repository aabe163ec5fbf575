"""Ranks declarations against a name, a sentence or a goal."""
