"""`lean-mcp prove --as-one-problem`, and what reads its records."""

import json
import subprocess

from lean_mcp.cli.main import main
from tests.agent import SMALL
from tests.clients.rig import call
from tests.loop.bench import PAY, Bench

CLAIMS = f"{SMALL}theorem one : 1 = 1 := sorry\ntheorem two : 2 = 2 := sorry".replace("\n", "\r\n")


def test_a_folder_is_proved_in_a_copy_over_two_runs(tmp_path, capsys, monkeypatch):
    bench = Bench(tmp_path)
    bench.set, file = bench.root / "Lib", bench.root / "Lib" / "A.lean"
    file.write_bytes(CLAIMS.encode())

    def edit(**arguments):
        return call("lean_edit", **{"path": "Lib/A.lean"} | arguments)

    first = [edit(path="lakefile.lean", text=""), edit(declaration="one", proof="rfl"), PAY]
    script = {"Lib": [first, [edit(declaration="two", proof="rfl"), PAY]]}
    assert bench.prove(script, "--as-one-problem", "--max-dollars", "1") == 1
    assert "1 of 2 targets settled" in capsys.readouterr().out
    assert (bench.out / "unfinished" / "Lib.patch").exists()
    assert bench.records()["Lib"].sessions[0].calls[0].reply.startswith("Nothing was done.")

    assert bench.prove(script, "--as-one-problem", "--max-dollars", "5") == 0
    assert capsys.readouterr().out.startswith("ACCEPTED Lib: 2 iterations")
    assert file.read_bytes() == CLAIMS.encode() and not list(bench.out.glob("unfinished/*"))
    subprocess.run(["git", "apply", bench.out / "solutions/Lib.patch"], cwd=bench.root, check=True)
    assert file.read_bytes() == CLAIMS.replace("sorry", "rfl").encode()

    # A verdict of another judge is given again, from the recorded files.
    monkeypatch.setattr("lean_mcp.loop.events.folder_judge_version", lambda: "later")
    monkeypatch.setattr("lean_mcp.loop.rejudge.folder_judge_version", lambda: "later")
    rows, data = tmp_path / "rows.jsonl", tmp_path / "data"
    assert main([*map(str, ["export", bench.out, "--out", rows, "--data-dir", data])]) == 0
    [row] = map(json.loads, rows.read_text().splitlines())
    assert (row["verdict"], row["tool_feedback"]) == ("ACCEPTED", True)
