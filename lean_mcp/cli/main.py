"""The `lean-mcp` command. With no subcommand it serves MCP on stdio.

A subcommand is a module here with `add_arguments(parser)` and `run(settings, args) -> int`, which
may be async. Only the one that is used is imported.
"""

import argparse
import gc
import importlib
import inspect
import io
import os
import sys
from collections.abc import Sequence

from lean_mcp.config import add_setting_flags, load_settings
from lean_mcp.errors import LeanMcpError
from lean_mcp.system import posix

COMMANDS = {
    "demo": "set up what is missing, then prove and submit a theorem",
    "init": "make a new Lake project, with --mathlib one that uses Mathlib",
    "install": "register the server with Claude Code, Codex or Cursor",
    "serve": "serve MCP on stdio (the default), or with --http on a port",
    "check": "check a Lean file; exit 0 only for PASS",
    "fix": "mend, isolate or tidy the proofs of a file or a folder",
    "audit": "compare the project with a git revision by meaning; exit 0 only for CLEAN",
    "verify": "judge a submission against a problem, and print the verdict",
    "search": "find declarations or source text",
    "prove": "keep an agent at each problem until the judge or the budget ends it",
    "report": "write an HTML page with plans, attempts over time and the cost-success curve",
    "batch": "judge many attempts, and print the rates and pass@k",
    "export": "write verified results of `prove` as training data",
    "doctor": "set up what is missing, and report on it",
    "index": "fetch the embedding model, and build the search index and its vectors now",
    "status": "show this project's workers, memory, queue and latencies",
    "stop": "end this project's background and Lean processes",
    "hook": "answer a hook of the Claude Code plugin",
}
COULD_NOT_RUN = 2
INTERRUPTED = 130


def _parser(prog: str, description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=prog, description=description, allow_abbrev=False)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """Settings are accepted both before and after the subcommand."""
    top = _parser("lean-mcp", "An MCP server that turns a coding agent into a Lean 4 prover.")
    top.usage = "%(prog)s [COMMAND] [ARGUMENTS] [SETTINGS]"
    top.add_argument("--version", action="store_true", help="show the version and exit")
    commands = top.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        parser = commands.add_parser(
            name, prog=f"lean-mcp {name}", help=summary, description=summary, allow_abbrev=False
        )
        if name in argv:
            importlib.import_module(f"lean_mcp.cli.{name}").add_arguments(parser)
            add_setting_flags(parser, listed=False)
    add_setting_flags(top)
    args = top.parse_args(argv)
    return args if args.command or args.version else _parse(["serve", *argv])


def main(argv: Sequence[str] | None = None) -> int:
    gc.freeze()  # What is loaded stays to the end, so no collection needs to look at it.
    # Lean's text is Unicode, whatever the locale says.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    args = _parse((sys.argv[1:] if argv is None else argv) or ["serve"])
    if args.version:
        from importlib.metadata import distributions

        installed = (found.version for found in distributions(name="lean-mcp-prover"))
        print("lean-mcp", next(installed, "(not installed)"))
        return 0
    try:
        posix.require()
        settings = load_settings(args, os.environ)
        command = importlib.import_module(f"lean_mcp.cli.{args.command}")
        if inspect.iscoroutinefunction(command.run):
            import anyio

            return int(anyio.run(command.run, settings, args))
        return int(command.run(settings, args))
    except LeanMcpError as error:
        print(f"lean-mcp: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return INTERRUPTED
