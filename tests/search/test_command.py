import json

from lean_mcp.cli.main import main
from tests.agent import make_project
from tests.project.bench import LIGHT


def test_search_from_a_shell(tmp_path, capsys):
    root = make_project(tmp_path / "p")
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
