import hashlib
import json
import sqlite3
from contextlib import closing

from tests.cli.in_process import run
from tools.soak.site import Site

PROBLEM = "theorem other : 1 = 2 := sorry\ntheorem claim (p : Prop) : p ∨ ¬p := sorry\n"
SOLUTION = PROBLEM.replace("¬p := sorry", "¬p := Classical.em p")


def verify(folder, *arguments, problem=PROBLEM, submission=SOLUTION):
    (folder / "work").mkdir(parents=True, exist_ok=True)
    (folder / "work" / "P.lean").write_bytes(problem.encode())
    (folder / "S.lean").write_bytes(submission.encode())
    # With no project, the scratch project serves.
    site = Site(folder / "work", project="")
    return run(site, "verify", "P.lean", "../S.lean", *arguments)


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
