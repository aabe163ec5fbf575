"""Runs `lean-mcp` commands in the test's process, which saves a start of Python for each."""

import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

from lean_mcp.cli.main import main


def run(site, *args, stdin=""):
    """As `site.command`, with text for output. A background process is still a real one."""
    with (
        chdir(site.root),
        patch.dict(os.environ, site.env),
        patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        try:
            code = main(list(map(str, args)))
        except SystemExit as stop:
            code = stop.code
    return CompletedProcess(args, code, out.getvalue(), err.getvalue())
