import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.agent import make_project


@pytest.fixture
def lean_mcp(tmp_path):
    def run(*args, cwd=tmp_path):
        env = {
            **os.environ,
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "LEAN_MCP_DATA_DIR": str(tmp_path / "data"),
            "PYTHONIOENCODING": "ascii",
        }
        command = [sys.executable, "-m", "lean_mcp", *map(str, args)]
        return subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def test_check_uses_the_files_own_project_and_passes_only_on_pass(lean_mcp, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAN_MCP_IDLE_EXIT", "5")  # One background process serves both.
    root = make_project(tmp_path / "p")
    (root / "Lib/A.lean").write_text("def a := 1")
    (root / "Lib/B.lean").write_text("import Lib.A\nexample : a = 1 := rfl")
    done = lean_mcp("check", "p/Lib/B.lean")
    assert (done.returncode, done.stdout) == (0, "PASS\n")
    (root / "Lib/A.lean").write_text("def a := 2")
    done = lean_mcp("--project", root, "check", "Lib/B.lean", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["diagnostics"][0]["line"]) == (1, "FAIL", 2)


def test_check_takes_a_file_in_no_project(lean_mcp, tmp_path):
    (tmp_path / "T.lean").write_text("theorem t : 1 = 1 := by sorry")
    done = lean_mcp("check", "T.lean")
    assert (done.returncode, done.stdout) == (1, "SORRY 1 sorry\n1:25 sorry in t\n  ⊢ 1 = 1\n")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["check", "Missing.lean"], "no file Missing.lean"),
        (["stop", "--max-workers", "many"], "--max-workers"),
        (["--project", "nowhere", "stop"], "does not exist"),
        (["chekc"], "invalid choice"),
    ],
)
def test_what_cannot_be_carried_out_is_explained(lean_mcp, args, message):
    done = lean_mcp(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.anyio
async def test_stop_ends_a_servers_lean_and_the_server_recovers(lean_mcp, serve, tmp_path):
    root = make_project(tmp_path / "p")
    async with serve(root) as agent:
        assert await agent.compile("def a := 1") == "PASS"
        other = make_project(tmp_path / "other")
        assert lean_mcp("stop", cwd=other).stdout.startswith("Stopped 0 processes")
        stopped = json.loads(lean_mcp("stop", "--json", cwd=root).stdout)["stopped"]
        assert stopped
        assert not psutil.wait_procs(
            [p for p in psutil.process_iter() if p.pid in stopped], timeout=10
        )[1]
        assert await agent.compile("def b := 1") == "PASS"


def test_doctor_uses_each_part_and_says_when_there_is_no_sandbox(lean_mcp):
    done = lean_mcp("doctor", "--json", "--sandbox", "off")
    report = json.loads(done.stdout)
    assert (done.returncode, report.pop("ok")) == (0, True)
    assert report.pop("sandbox")["status"] == "warning"
    assert report.pop("toolchain")["detail"].startswith("Lean 4.")
    assert {name: part["status"] for name, part in report.items()} == dict.fromkeys(
        ["project", "engine", "worker", "judge"], "ok"
    )


def test_doctor_fails_with_the_cause(lean_mcp, tmp_path):
    done = lean_mcp("doctor", cwd=make_project(tmp_path / "p", lakefile="name = "))
    assert done.returncode == 1
    assert done.stdout.startswith("failed  project")
    assert "skipped judge" in done.stdout
