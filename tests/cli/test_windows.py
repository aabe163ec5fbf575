"""Windows itself is refused. Elsewhere, this takes from Python what Windows lacks."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import anyio, asyncio, os, psutil, signal, socket, sys
import filelock, httpx, mcp.server, numpy, platformdirs, uvicorn, watchfiles

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "resource", "termios"]))
del os.getuid, os.fork, os.killpg, os.O_NONBLOCK, signal.SIGKILL, socket.AF_UNIX

from lean_mcp.cli.main import COMMANDS, main

for command in COMMANDS:
    try:
        main([command, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
sys.exit(max(main(argv) for argv in ([], ["demo"], ["check", "A.lean"], ["init"])))
"""


def test_every_command_has_its_help_and_running_one_points_to_wsl():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert done.stderr.count("WSL 2") == 4 and "Traceback" not in done.stderr
