"""Locked statements, submissions and notes: all that stands between a tool and the judge."""
