"""`lean-mcp audit [PATH]`: what `lean_audit` answers, from a shell or in CI."""

import argparse
from pathlib import Path

import msgspec

from lean_mcp.cli.check import located
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.daemon.attach import run_command, send_command
from lean_mcp.server.daemon.messages import AuditCommand
from lean_mcp.server.reply import ReplyStatus
from lean_mcp.settings import Settings

_CODES: dict[ReplyStatus, int] = {"CLEAN": 0, "FAIL": 1, "REVIEW": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="PATH",
        nargs="?",
        help="audit only this file or folder, and what it depends on (default: the whole project)",
    )
    parser.add_argument(
        "--base",
        metavar="REV",
        default="HEAD",
        help="the git revision to compare with (default: HEAD)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--html",
        type=Path,
        metavar="FILE",
        help="also write a page with the changes to review and the dependency graph",
    )


def run(settings: Settings, args: argparse.Namespace) -> int:
    settings, path = located(settings, args.file)
    command = AuditCommand(path, args.base, args.json, html=args.html is not None)
    if args.html is None:
        return run_command(settings, command, _CODES)
    return _run_with_page(settings, command, args.html)


def _run_with_page(settings: Settings, command: AuditCommand, file: Path) -> int:
    from lean_mcp.reports.audit_page import audit_page, unaudited_page
    from lean_mcp.reports.rendering import write_page
    from lean_mcp.server.audit_view import AuditView

    # An earlier page must not pass for the result of an audit that fails or is killed.
    write_page(file, unaudited_page("It is still running, or it was stopped."))
    try:
        reply = send_command(settings, command)
        if reply.status not in _CODES:
            raise LeanMcpError(reply.text)
    except LeanMcpError as error:
        write_page(file, unaudited_page(str(error)))
        raise
    view = msgspec.json.decode(reply.text, type=AuditView)
    write_page(file, audit_page(view))
    print(view.printed)
    return _CODES[reply.status]
