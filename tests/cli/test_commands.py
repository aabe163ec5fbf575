import json
import subprocess

import pytest

from tests.agent import make_project
from tests.cli.in_process import run
from tools.soak.site import COMMAND, Site

PRELUDE = "prelude\nimport Init.Prelude\n"


@pytest.fixture
def lean_mcp(tmp_path):
    """Runs a command in this process, from a folder that is in no project."""
    return lambda *args: run(Site(tmp_path, project="", data_dir=tmp_path / "data"), *args)


def test_check_uses_the_files_own_project_and_passes_only_on_pass(lean_mcp, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAN_MCP_IDLE_EXIT", "5")  # One background process serves both.
    root = make_project(tmp_path / "p")
    (root / "Lib/A.lean").write_text(f"{PRELUDE}def a := 1")
    (root / "Lib/B.lean").write_text("import Lib.A\nexample : a = 1 := rfl")
    done = lean_mcp("check", "p/Lib/B.lean")
    assert (done.returncode, done.stdout) == (0, "PASS\n")
    (root / "Lib/A.lean").write_text(f"{PRELUDE}def a := 2")
    done = lean_mcp("--project", root, "check", "Lib/B.lean", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["diagnostics"][0]["line"]) == (1, "FAIL", 2)
    lean_mcp("--project", root, "stop")


def test_check_takes_a_file_in_no_project_whatever_the_locale(tmp_path):
    (tmp_path / "T.lean").write_text("theorem t : 1 = 1 := by sorry")
    env = Site(tmp_path, project="", data_dir=tmp_path / "data").env | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "check", "T.lean"], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8"
    )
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


def test_doctor_uses_each_part_and_says_when_there_is_no_sandbox(lean_mcp):
    done = lean_mcp("doctor", "--json", "--sandbox", "off")
    report = json.loads(done.stdout)
    assert (done.returncode, report.pop("ok")) == (0, True)
    assert report.pop("sandbox")["status"] == "warning"
    assert report.pop("toolchain")["detail"].startswith("Lean 4.")
    assert {name: part["status"] for name, part in report.items()} == dict.fromkeys(
        ["project", "engine", "worker", "judge"], "ok"
    )


def test_doctor_fails_with_the_cause(tmp_path):
    done = run(Site(make_project(tmp_path / "p", lakefile="name = ")), "doctor")
    assert done.returncode == 1
    assert done.stdout.startswith("failed  project")
    assert "skipped judge" in done.stdout
