"""Load and crash runs against a server of our own, on loopback."""
