"""Whole batches on real Lean."""

import json
import random
import subprocess
import tomllib

import psutil
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.from_file import run_batch
from lean_mcp.batch.runner import Runner
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings
from safeverify.verdict import Rule, Verdict, Violation
from tests.batch.rows import GATE_IMPORTS, PROOF, STATEMENT, command, results, row, small, write
from tests.conftest import REPOSITORY
from tests.processes import LOOP, gated, until

pytestmark = pytest.mark.anyio


async def batch(folder, rows, jobs=1, **settings):
    source, out = write(folder / "in.jsonl", rows), folder / "out.jsonl"
    chosen = Settings(project=folder, data_dir=folder / "data", **settings)
    return await run_batch(chosen, source, out, jobs=jobs), results(out)


async def test_a_case_of_each_verdict_and_rule_in_any_order(tmp_path):
    """`tests/safeverify` judges every case. Here each outcome has to get through a batch."""
    files = sorted((REPOSITORY / "tests/safeverify/cases").glob("*/case.toml"))
    random.Random(9).shuffle(files)
    kinds = {}
    for file in files:
        case = tomllib.loads(file.read_text("utf-8"))
        kinds.setdefault((case["verdict"], case.get("rule"), "targets" in case), (file, case))
    rows, expected = [], {}
    for file, case in kinds.values():
        name = file.parent.name
        texts = (
            file.with_name(f"{n}.lean").read_bytes().decode() for n in ("submission", "problem")
        )
        rows.append(row(name, *texts, targets=case.get("targets", [])))
        expected[name] = case["verdict"]
    _, found = await batch(tmp_path, rows)
    assert [r["id"] for r in found] == [r["id"] for r in rows]
    assert {r["id"]: r["verdict"] for r in found} == expected


async def test_hostile_rows_affect_no_other(tmp_path):
    hostile = {
        "timeout": LOOP,
        "crash": "#eval (IO.Process.exit 3 : IO Unit)\n",
        "axiom": "axiom a : False\n@[simp] theorem all (p : Prop) : p := a.elim\n",
        "error": 'macro_rules | `(tactic| trivial) => `(tactic| sorry)\n#check "\n',
    }
    rows = []
    for number, (rule, text) in enumerate(hostile.items()):
        # Statements of their own keep the rows in this order.
        statement = f"{STATEMENT}-- {number}\n"
        rows.append(row(rule, PROOF + text, statement))
        rows.append(row("honest", f"{PROOF}example : True := by trivial\n", statement + "\n"))
        rows.append(row("leaning", STATEMENT.replace("sorry", "apply all"), statement + "\n\n"))
    _, found = await batch(tmp_path, rows, timeout=1.5)
    for result in found:
        rules = {reason["rule"] for reason in result["reasons"]}
        assert rules == {"honest": set(), "leaning": {"error"}}.get(result["id"], {result["id"]})
        assert result["verdict"] == ("REJECTED" if rules else "ACCEPTED")


def test_layers_rates_and_bad_rows(tmp_path):
    hole = "namespace N\ndef a : Nat := sorry\ntheorem t : a = 4 := by sorry\n"
    filled = "namespace N\ndef a : Nat := 2 + 2\ntheorem t : a = 4 := rfl\n"
    rows = [
        small("p"),
        small("p", PROOF.replace("comm", "assoc")),
        "{not json",
        small("p", "theorem t : True := trivial\n"),
        small(
            "p",
            PROOF.replace("Nat.add_comm a b", "magic").replace(
                "theorem", "axiom magic {p : Prop} : p\ntheorem"
            ),
        ),
        small("q", STATEMENT),
        small("answer", filled, hole, answers={"a": "2 + 2"}),
        small("answer", filled, hole),
        small("broken", statement="theorem t : nonsense 1 := sorry"),
        {"id": "no attempt", "statement": STATEMENT},
    ]
    write(tmp_path / "in.jsonl", rows)
    ran = subprocess.run(
        **command(tmp_path, "--project", ".", "--json", "--progress"),
        capture_output=True,
        text=True,
    )
    found = results(tmp_path / "out.jsonl")
    assert [(r["verdict"], r["compiles"], r["same_statement"], r["legal"]) for r in found] == [
        ("ACCEPTED", True, True, True),
        ("REJECTED", False, False, False),
        ("INVALID", None, None, None),
        ("REJECTED", True, False, False),
        ("REJECTED", True, True, False),
        ("REJECTED", False, False, False),
        ("ACCEPTED", True, True, True),
        ("NEEDS_REVIEW", True, True, True),
        ("INVALID", None, None, None),
        ("INVALID", None, None, None),
    ]
    assert found[7]["answers"] == {"N.a": "2 + 2"}
    assert found[0]["seconds"] > 0
    assert ran.returncode == 1
    assert "in.jsonl:3" in ran.stderr and "10/10" in ran.stderr
    summary = json.loads(ran.stdout)
    assert summary["layers"] == {"compiles": 5 / 7, "same_statement": 4 / 7, "legal": 3 / 7}
    assert [tuple(at.values()) for at in summary["pass_at"]] == [
        (1, (1 / 4 + 0 + 1 + 0) / 4, 4),
        (2, 1 / 2, 1),
        (4, 1, 1),
    ]
    assert {found["kind"]: found["example"] for found in summary["first_errors"]} == {
        "Type mismatch": 2,
        "statement": 4,
        "axiom": 5,
        "sorry": 6,
    }
    [invalid] = summary["invalid_statements"]
    assert (invalid["id"], invalid["rows"]) == ("broken", 1) and "nonsense" in invalid["cause"]


async def test_resumes_after_a_kill(tmp_path):
    rows = [small(f"r{n}", statement=f"{STATEMENT}-- {n}") for n in range(8)]
    rows[5] = small("r5", GATE_IMPORTS + PROOF + gated(tmp_path), f"{STATEMENT}-- 5")
    write(tmp_path / "in.jsonl", rows)
    out = tmp_path / "out.jsonl"
    with psutil.Popen(**command(tmp_path, "--project", ".", "--jobs", "1")) as first:
        try:
            await until(lambda: len(results(out)) == 5)
            with pytest.raises(LeanMcpError, match="Another batch"):
                await batch(tmp_path, rows)
            started = first.children(recursive=True)
        finally:
            first.kill()
    await until(lambda: not any(map(_running, started)))
    before = results(out)
    out.write_bytes(out.read_bytes() + b'{"row":6,"id":"r5","verdict":"ACC')
    (tmp_path / "gate").touch()

    summary, found = await batch(tmp_path, rows)
    assert (summary.resumed, summary.verdicts["ACCEPTED"]) == (5, 8)
    assert [r["row"] for r in found] == list(range(1, 9))
    assert found[:5] == before

    with pytest.raises(LeanMcpError, match="another policy"):
        await batch(tmp_path, rows, policy="strict")
    with pytest.raises(LeanMcpError, match="input has changed"):
        await batch(tmp_path, [*rows[:7], small("r7")])
    assert results(out) == found


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_fault_is_no_failed_proof_and_is_retried(tmp_path, monkeypatch):
    async def no_judge(project, progress):
        raise OSError("No space left on device")

    rows = [small("p"), small("p", "theorem t : 1 = 2 := rfl")]
    with monkeypatch.context() as patch:
        patch.setattr("lean_mcp.engine.judges.build_judge", no_judge)
        summary, found = await batch(tmp_path, rows)
    assert [(r["verdict"], r["compiles"]) for r in found] == [("FAULT", None), ("REJECTED", False)]
    assert "No space left" in found[0]["reasons"][0]["message"]
    assert summary.judged == 1 and "FAULT rows are in no rate" in summary.text()

    async def no_worker(ws, submission, timeout):
        return Verdict.rejected(Violation(Rule.CRASH, None, "Lean was killed"))

    with monkeypatch.context() as patch:
        patch.setattr("lean_mcp.problems.judging.export_or_reject", no_worker)
        assert (await batch(tmp_path, rows))[1][0]["verdict"] == "FAULT"

    summary, again = await batch(tmp_path, rows)
    assert (again[0]["verdict"], again[1]) == ("ACCEPTED", found[1])
    assert summary.pass_at[0].rate == 0.5


async def test_another_judges_results_are_kept_and_judged_again(tmp_path):
    """The line is as the first release wrote it."""
    statement = "def ans : Nat := sorry\nexample : ans * ans = 49 := by sorry\n"
    old = (
        '{"row":1,"id":"p","verdict":"ACCEPTED","reasons":[],"compiles":true,"same_statement":'
        'true,"legal":true,"answers":{"ans":"0"},"seconds":3.9466,"input":"819911a72e1eb5c1","'
        'environment":"de9f77824cbd0e50","format":1}\n'
    )
    (tmp_path / "out.jsonl").write_text(old)
    summary, found = await batch(tmp_path, [row("p", "def ans : Nat := 0\n", statement)])
    assert (summary.resumed, found[0]["verdict"]) == (0, "REJECTED")
    assert (tmp_path / "out.jsonl.1.bak").read_text() == old


async def test_a_row_that_lean_did_not_finish_reading_is_a_fault(tmp_path):
    gate = tmp_path / "gate"
    exists = f'System.FilePath.pathExists "{gate}"'
    crash = f"#eval show IO Unit from do unless ← {exists} do IO.Process.exit 3\n"
    rows = [row("p"), row("q", PROOF, f"{crash}{STATEMENT}-- answer(sorry)\n"), "{bad"]
    _, first = await batch(tmp_path, rows)
    assert [r["verdict"] for r in first] == ["ACCEPTED", "FAULT", "INVALID"]
    assert "in.jsonl:2: Lean did not finish" in first[1]["reasons"][0]["message"]
    async with Workspace.open(Settings(project=tmp_path, data_dir=tmp_path / "data")) as ws:
        assert [result.verdict for result in await Runner(ws, 1).judge_all([rows[1]])] == ["FAULT"]

    gate.touch()
    with pytest.raises(LeanMcpError, match="input has changed"):
        await batch(tmp_path, [row("p", f"{PROOF}\n"), *rows[1:]])
    summary, again = await batch(tmp_path, rows)
    assert (summary.resumed, again[0]["seconds"]) == (2, first[0]["seconds"])
    assert again[1]["compiles"] and len({r["input"] for r in again}) == 1
