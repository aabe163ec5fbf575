import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lean_mcp.cli.demo import Agent
from lean_mcp.errors import LeanMcpError
from tests.agent import make_project


def test_the_demo_runs_twice_and_leaves_nothing_behind(tmp_path):
    root, temporary = make_project(tmp_path / "project"), tmp_path / "tmp"
    temporary.mkdir()
    before = sorted(tmp_path.rglob("*"))
    env = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "TMPDIR": str(temporary),
        "LEAN_MCP_DATA_DIR": str(tmp_path / "data"),
    }
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-m", "lean_mcp", "demo"],
            cwd=root,
            env=env,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout + done.stderr
        verdicts = re.findall(r"^< .*\n(\w+)", done.stdout, re.MULTILINE)
        expected = "OPEN GOALS FOUND SORRY SOLVED SORRY SOLVED PASS REJECTED ACCEPTED"
        assert verdicts == expected.split()
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.anyio
async def test_an_unexpected_reply_ends_the_demo(lean):
    with pytest.raises(LeanMcpError, match="should have answered PASS"):
        await Agent(lean.client).call("PASS", "lean_run", code="example : False := trivial")
