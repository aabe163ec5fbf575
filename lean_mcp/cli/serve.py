"""`lean-mcp serve`: the MCP server."""

import argparse

from lean_mcp.cli.relay import Relay
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only settings."""


def run(settings: Settings, args: argparse.Namespace) -> int:
    Relay(settings).run()
    return 0
