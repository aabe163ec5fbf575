import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from lean_mcp.cli.demo import DemoAgent
from lean_mcp.errors import LeanMcpError
from tests.agent import make_project

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A wheel of this checkout, unpacked as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    [file] = WheelBuilder(str(REPOSITORY)).build(directory=str(folder), versions=["standard"])
    shutil.unpack_archive(file, folder / "installed", "zip")
    return folder / "installed"


def test_the_wheel_has_every_source_and_no_build_output(wheel):
    def files(base):
        found = (file for name in ("lean_mcp", "safeverify") for file in (base / name).rglob("*"))
        return {file.relative_to(base) for file in found if file.is_file()}

    generated = {"__pycache__", ".lake", "lake-manifest.json"}
    sources = {file for file in files(REPOSITORY) if generated.isdisjoint(file.parts)}
    assert {file for file in files(wheel) if "__pycache__" not in file.parts} == sources
    [scripts] = wheel.glob("*.dist-info/entry_points.txt")
    assert "lean-mcp = lean_mcp.cli.main:main" in scripts.read_text()


def test_the_demo_runs_from_the_wheel_and_leaves_nothing(tmp_path, wheel):
    root, temporary = make_project(tmp_path / "project"), tmp_path / "tmp"
    temporary.mkdir()
    (config := tmp_path / "config.toml").write_text('[answers]\nanswer = "(7 : Nat)"\n')
    before = sorted(tmp_path.rglob("*"))
    env = os.environ | {
        "TMPDIR": str(temporary),
        "LEAN_MCP_CONFIG": f"../{config.name}",
        "LEAN_MCP_DATA_DIR": str(tmp_path / "data"),
    }
    done = subprocess.run(
        [sys.executable, "-m", "lean_mcp", "demo"],
        cwd=root,
        env=env | {"PYTHONPATH": str(wheel)},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    verdicts = re.findall(r"^< .*\n(\w+)", done.stdout, re.MULTILINE)
    expected = "OPEN GOALS FOUND SORRY SOLVED SORRY SOLVED PASS REJECTED ACCEPTED"
    assert verdicts == expected.split()
    assert re.search(r"^GOALS.*\n(  .*\n)*  ⊢ .*reverse", done.stdout, re.MULTILINE)
    assert re.search(r"^List\.reverse_append ", done.stdout, re.MULTILINE)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.anyio
async def test_an_unexpected_reply_ends_the_demo(lean):
    with pytest.raises(LeanMcpError, match="should have answered PASS"):
        await DemoAgent(lean.client).call("PASS", "lean_run", code="example : False := trivial")
