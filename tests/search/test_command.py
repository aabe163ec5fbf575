import json

import pytest

from lean_mcp.cli.main import main
from tests.agent import make_project
from tests.project.bench import LIGHT


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A project whose background process serves one command after another."""
    monkeypatch.setenv("LEAN_MCP_IDLE_EXIT", "60")
    yield make_project(tmp_path / "p")
    assert main(["stop", "--project", str(tmp_path / "p")]) == 0


def test_search_from_a_shell(root, capsys):
    (root / "Lib.lean").write_text(LIGHT + "def emu : Nat := 1\n")
    common = ["--project", str(root), "--path", "Lib.lean", "--kind", "name"]
    common += ["--search-toolchain", "Init", "--index-wait", "500"]

    assert main(["search", "emu", "--limit", "1", "--json", *common]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["status"] == "FOUND"
    assert [(hit["name"], hit["signature"]) for hit in printed["hits"]] == [("emu", ": Nat")]

    assert main(["search", "zzqx_wvvk", *common]) == 1
    assert capsys.readouterr().out == "NONE\n"

    (root / "Lib.lean").write_text("import Nowhere\n")
    assert main(["search", "emu", *common]) == 2
    assert "1:1 error: unknown module Nowhere" in capsys.readouterr().err
