"""A folder as a problem: its build is locked, and later builds are compared with that."""
