"""A project and a problem set, on which `lean-mcp prove` runs the agent of `scripted.py`."""

import json
import shlex
import sys
from pathlib import Path
from unittest.mock import patch

from lean_mcp.cli.main import main
from lean_mcp.loop.records import read_run
from tests.agent import make_project
from tests.clients.rig import OMEGA

PAY = {"usage": {"input_tokens": 90, "output_tokens": 10, "dollars": 1}}


class Bench:
    def __init__(self, folder):
        self.folder, self.out, self.set = folder, folder / "out", folder / "set"
        self.root = make_project(folder / "project")
        self.set.mkdir()

    def add(self, name, text=None, header=OMEGA):
        text = text or f"theorem {name} (n : Nat) : n + n = 2 * n := by sorry"
        (self.set / f"{name}.lean").write_text(header + text)

    def prove(self, script, *flags):
        (self.folder / "script").write_text(json.dumps(script))
        agent = [sys.executable, Path(__file__).with_name("scripted.py"), self.folder / "script"]
        arguments = ["--agent", shlex.join(map(str, agent)), "--out", self.out, *flags]
        settings = ["--project", self.root, "--data-dir", self.folder / "data"]
        # The agent's reflections are free, and each would be followed by a pause.
        with patch("lean_mcp.loop.session_runner._SHORTEST_FREE_SESSION", 0):
            return main(list(map(str, ["prove", self.set, *settings, *arguments])))

    def records(self):
        return {record.problem.id: record for record in read_run(self.out)}
