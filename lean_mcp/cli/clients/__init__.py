"""Registers the server in the files of agent clients."""
