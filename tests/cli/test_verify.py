import hashlib
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from lean_mcp.cli.main import main

REPOSITORY = Path(__file__).parents[2]
PROBLEM = "theorem other : 1 = 2 := sorry\ntheorem claim (p : Prop) : p ∨ ¬p := sorry\n"
SOLUTION = PROBLEM.replace("¬p := sorry", "¬p := Classical.em p")


def verify(folder, *arguments, problem=PROBLEM, submission=SOLUTION):
    (folder / "work").mkdir(parents=True, exist_ok=True)
    (folder / "work" / "P.lean").write_bytes(problem.encode())
    (folder / "S.lean").write_bytes(submission.encode())
    return subprocess.run(
        [sys.executable, "-m", "lean_mcp", "verify", "P.lean", "../S.lean", *arguments],
        cwd=folder / "work",
        env={
            **os.environ,
            "PYTHONPATH": str(REPOSITORY),
            "LEAN_MCP_DATA_DIR": str(folder / "data"),
        },
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


def test_the_receipt_is_stored_and_the_same_everywhere(tmp_path):
    here = verify(tmp_path / "here", "--json", "--target", "claim")
    crlf = SOLUTION.replace("\n", "\r\n")
    there = verify(tmp_path / "there", "--json", "--target", "claim", submission=crlf)
    assert (here.returncode, there.returncode) == (0, 0), here.stderr
    assert here.stdout == there.stdout
    receipt = json.loads(here.stdout)
    assert receipt["verdict"] == "ACCEPTED" and receipt["targets"] == ["claim"]
    assert receipt["axioms"] == ["Classical.choice", "Quot.sound", "propext"]
    assert receipt["statement_sha256"] == hashlib.sha256(PROBLEM.encode()).hexdigest()
    assert receipt["submission_sha256"] == hashlib.sha256(SOLUTION.encode()).hexdigest()
    assert receipt["toolchain"]["version"] and receipt["policy"]["name"] == "standard"
    [store] = (tmp_path / "here" / "data" / "problems").glob("*.sqlite")
    with closing(sqlite3.connect(store)) as db:
        [(stored, source)] = db.execute("SELECT receipt, source FROM receipts")
    assert (json.loads(stored), source) == (receipt, SOLUTION)


def test_exit_codes(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAN_MCP_IDLE_EXIT", "60")  # One background process serves all three.
    rejected = verify(tmp_path)
    assert (rejected.returncode, rejected.stdout.split()[0]) == (1, "REJECTED")
    review = verify(tmp_path, problem="def a : Nat := sorry", submission="def a : Nat := 1 + 1")
    assert (review.returncode, review.stdout.split()[0]) == (1, "NEEDS_REVIEW")
    invalid = verify(tmp_path, problem="theorem")
    assert (invalid.returncode, invalid.stdout) == (2, "")
    assert "not a valid problem" in invalid.stderr
    monkeypatch.chdir(tmp_path / "work")
    assert main(["stop", "--data-dir", str(tmp_path / "data")]) == 0
