"""`lean-mcp install CLIENT`: registers the server in the client's own file, or takes it out."""

import argparse
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import get_args
from urllib.parse import urlsplit

import lean_mcp
from lean_mcp.cli.clients import entries
from lean_mcp.cli.clients.entries import TOKEN_VARIABLE, Client, Local, Remote
from lean_mcp.config import flags_as_variables
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.settings import Settings

_SECRET = {"LEAN_MCP_TOKEN", "LEAN_MCP_TOKENS", "LEAN_MCP_ANSWERS"}
_NEXT = {
    "claude": "Start `claude` in that folder, and approve the server when it asks.",
    "codex": "Start `codex` in that folder, and trust the project when it asks.",
    "cursor": "Open that folder in Cursor, and enable the server when it asks.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Settings that are given as flags go into the registration."
    parser.add_argument("client", choices=get_args(Client), help="the client to register with")
    parser.add_argument(
        "--user", action="store_true", help="register for every folder, not just this project"
    )
    parser.add_argument(
        "--name", default="lean", help="the server's name in the client (default: lean)"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--url", help="use the lean-mcp that serves HTTP at this address")
    where.add_argument(
        "--command",
        dest="program",
        help="the program to start, such as a plain `lean-mcp` in a file that a team shares "
        "(default: this program, by its full path)",
    )
    parser.add_argument(
        "--token-env",
        default=TOKEN_VARIABLE,
        metavar="VARIABLE",
        help=f"where the client finds the token for --url (default: {TOKEN_VARIABLE})",
    )
    parser.add_argument("--remove", action="store_true", help="undo the registration")
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")


def _remote(url: str, variable: str) -> Remote:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise LeanMcpError(f"--url: {error}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise LeanMcpError("--url is an address such as https://host:8000/mcp.")
    if parts.username or parts.password or parts.query:
        raise LeanMcpError(f"Keep credentials and queries out of --url. Export {variable}.")
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        raise LeanMcpError("--token-env is the name of a variable in capitals, not the token.")
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        print("lean-mcp: over http:// the token travels unencrypted", file=sys.stderr)
    return Remote(parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl(), variable)


def _server(settings: Settings, args: argparse.Namespace) -> Local | Remote:
    env = flags_as_variables(args, settings)
    if env.keys() & _SECRET:
        raise LeanMcpError(
            "Tokens and answers are not written into a client's file. Export "
            f"{args.token_env} where the client runs, and keep answers in the config file."
        )
    if not args.user:
        env.pop("LEAN_MCP_PROJECT", None)  # It has chosen where the file goes.
    if args.url:
        if env:
            raise LeanMcpError("A remote server has its own settings: give them where it runs.")
        return _remote(args.url, args.token_env)
    if args.program:
        return Local([args.program], env)
    if program := shutil.which("lean-mcp", path=sysconfig.get_path("scripts")):
        return Local([program], env)
    home = str(Path(lean_mcp.__file__).parents[1])
    return Local([sys.executable, *entries.AS_MODULE], {"PYTHONPATH": home, **env})


def run(settings: Settings, args: argparse.Namespace) -> int:
    name, server = args.name, _server(settings, args)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,32}", name):
        raise LeanMcpError("--name is up to 32 letters, digits, _ and -.")
    here = settings.model_copy(update={"project": settings.project or Path.cwd()})
    file = entries.config_file(args.client, None if args.user else find_root(here))
    old, new = file.servers.get(name), None
    try:
        if name in file.servers and not entries.is_ours(old, server):
            raise LeanMcpError(
                f"Nothing changed: `{name}` in {file.path} is another server. Choose a --name."
            )
        if not args.remove:
            new = entries.make_entry(
                args.client,
                server,
                old or {},
                reply_within=settings.reply_within,
                project=not args.user,
            )
    except TypeError:
        raise LeanMcpError(f"Nothing changed: `{name}` in {file.path} is malformed.") from None
    if new == old:
        print(f"`{name}` is {'not' if args.remove else 'already'} registered in {file.path}.")
    elif args.dry_run:
        print(file.difference(name, new))
    else:
        file.write(name, new)
        done = f"Removed `{name}` from" if args.remove else f"Registered `{name}` in"
        print(f"{done} {file.path}.")
        if new and not args.user:
            print(_NEXT[args.client])
        if new and isinstance(server, Remote) and not os.environ.get(server.token_variable):
            print(f"Export the server's token as {server.token_variable} before you start it.")
    return 0
