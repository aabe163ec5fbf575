"""`lean-mcp serve`: the MCP server."""

import argparse

from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only settings."""


async def run(settings: Settings, args: argparse.Namespace) -> int:
    from lean_mcp.server.app import serve_stdio

    await serve_stdio(settings)
    return 0
