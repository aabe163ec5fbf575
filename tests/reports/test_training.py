"""`lean-mcp export`, on journals of real tool calls."""

import json

import pytest

from lean_mcp.cli.main import main
from lean_mcp.loop import records
from lean_mcp.loop.events import (
    Begun,
    Call,
    Closed,
    Judged,
    Opened,
    Started,
)
from lean_mcp.sets.attempts import extract_code
from lean_mcp.store.receipt import judge_version
from tests.agent import make_project
from tests.clients.rig import OMEGA, call
from tests.loop.bench import PAY, Bench

RECEIPT = {"judge": judge_version()}
SUM = f"{OMEGA}\ndef total : Nat → Nat\n  | 0 => 0\n  | n + 1 => total n + 2\n\n"
STATEMENT = f"{SUM}theorem main (n : Nat) : total n % 2 = 0 := by\n  sorry\n"
SKETCH = """theorem closed (n : Nat) : total n = 2 * n := sorry
theorem main (n : Nat) : total n % 2 = 0 := by
  rw [closed]
  omega"""
DEEPER = """theorem step (n : Nat) (h : total n = 2 * n) : total (n + 1) = 2 * (n + 1) := by
  simp only [total, h]; omega
theorem closed (n : Nat) : total n = 2 * n := Nat.rec rfl step n"""
EASY = f"{OMEGA}theorem easy : 1 = 1 := by sorry"


def journal(run, begun, *events):
    (run / records.FOLDER).mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{event.model_dump_json()}\n" for event in (begun, *events))
    (run / records.FOLDER / f"{begun.id}.jsonl").write_text(lines)
    return run


def attempt(status, source, *steps):
    verdict = Judged(status=status, reply=status, source=source, receipt=RECEIPT)
    return [Started(role="prove", prompt="Prove it."), *steps, verdict]


def easy(run, status, proof, calls=1):
    steps = [Call(tool="lean_try", arguments={}, reply="SOLVED")] * calls
    begun = Begun(id="easy", statement=EASY, informal="One is one.")
    return journal(run, begun, *attempt(status, EASY.replace("sorry", proof), *steps))


@pytest.fixture
def export(tmp_path):
    def export(*args, status=0):
        (out := tmp_path / "out.jsonl").unlink(missing_ok=True)
        assert main(["export", *map(str, args), "--out", str(out)]) == status
        return [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else None

    return export


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """A run that fails once, then proves its problem through a plan. Its rows are beside it."""
    bench = Bench(tmp_path_factory.mktemp("training").resolve())
    bench.set = bench.folder / "set.jsonl"
    row = {"id": "p", "statement": STATEMENT, "informal": "The total is even."}
    bench.set.write_text(json.dumps(row))
    steps = [
        call("lean_plan", problem="p", goal=goal, code=code)
        for goal, code in (("main", SKETCH), ("closed", DEEPER))
    ]
    script = {"p": [[{"say": "No idea."}, PAY], [{"say": "I need a closed form."}, *steps, PAY]]}
    assert bench.prove(script, "--max-dollars", 3, "--plan-seconds", 0) == 0
    assert main(["export", str(bench.out), "--out", str(bench.folder / "rows.jsonl")]) == 0
    return bench


@pytest.mark.anyio
async def test_a_planned_proof_gives_every_kind(planned, lean):
    [record] = planned.records().values()
    sketched, solved = record.sessions[-1].calls
    assert (sketched.status, sketched.waiting) == ("OPEN", {"main": ["closed"]})
    assert (solved.status, solved.waiting) == ("SOLVED", {})
    found = map(json.loads, (planned.folder / "rows.jsonl").read_text().splitlines())
    rows = {(row["kind"], row["tool_feedback"]): row for row in found}
    direct = {kind: row["messages"] for (kind, feedback), row in rows.items() if not feedback}
    asked, answered = ({k: m[i]["content"] for k, m in direct.items()} for i in (0, 1))
    assert list(direct) == ["formalisation", "whole_proof", "sketch", "sketch_proof"]
    assert "The total is even." in asked["formalisation"]
    assert extract_code(answered["formalisation"]) == STATEMENT == extract_code(asked["sketch"])
    sketch = extract_code(answered["sketch"])
    assert (
        sketch
        == extract_code(asked["sketch_proof"])
        == f"{SUM}{SKETCH}\n".replace("y\nt", "y\n\nt")
    )
    await lean("lean_problem", name="exported", statement=STATEMENT)
    reply = await lean("lean_legality", problem="exported", code=sketch, sketch=True)
    assert reply.startswith("LEGAL")
    proof = extract_code(answered["sketch_proof"])
    assert (await lean("lean_submit", problem="exported", code=proof)).startswith("ACCEPTED")

    _, turn, reply = rows["sketch", True]["messages"]
    [made] = turn["tool_calls"]
    assert turn["content"] == "I need a closed form." and reply["tool_call_id"] == made["id"]
    assert json.loads(made["function"]["arguments"])["code"] == SKETCH
    prompt, _, reply = rows["sketch_proof", True]["messages"]
    assert sketch in prompt["content"] and reply["content"].startswith("SOLVED")
    assert all(
        row["difficulty"] == {"pass_rate": 0.5, "passes": 1, "attempts": 2} for row in rows.values()
    )


def test_only_verified_results_count_and_all_attempts_set_the_difficulty(export, tmp_path):
    runs = [
        easy(tmp_path / "a", "REJECTED", "sorry"),
        easy(tmp_path / "b", "NEEDS_REVIEW", "trivial"),
        easy(tmp_path / "c", "ACCEPTED", "rfl", calls=5),
        easy(tmp_path / "d", "ACCEPTED", "exact Eq.refl 1", calls=2),
    ]
    assert export(*runs[:2]) == []
    rows = export(*runs, runs[0])
    assert sorted((row["kind"], row["calls"]) for row in rows) == [
        ("formalisation", 0),
        *(("whole_proof", calls) for calls in (0, 0, 2, 5)),
    ]
    assert {row["difficulty"]["pass_rate"] for row in rows} == {0.5}
    direct, with_tools = export(*runs, "--one-per-problem", "--kind", "whole_proof")
    assert "by rfl" in direct["messages"][1]["content"] and with_tools["calls"] == 2
    assert len(export(*runs, "--feedback", "with", "--one-per-problem")) == 1


def test_a_disproved_statement_is_no_formalisation(export, tmp_path):
    assert {row["kind"] for row in export(easy(tmp_path / "a", "DISPROVED", "x"))} == {
        "whole_proof"
    }


def test_a_lost_plan_is_reported_and_the_rest_is_written(export, tmp_path, capsys):
    opened = Opened(
        name="p", working_file="", project="", store=str(tmp_path / "x"), agent="", at=0
    )
    steps = attempt("ACCEPTED", "", Call(tool="lean_plan", arguments={}, reply=""))
    assert (
        len(export(journal(tmp_path / "a", Begun(id="p", statement=""), opened, *steps), status=1))
        == 2
    )
    assert "p gives no sketch" in capsys.readouterr().err


def test_no_file_is_overwritten_or_left_unfinished(export, tmp_path):
    assert export(tmp_path / "absent", status=2) is None
    (kept := tmp_path / "kept").write_text("mine")
    assert main(["export", str(easy(tmp_path / "a", "ACCEPTED", "rfl")), "--out", str(kept)]) == 2
    assert kept.read_text() == "mine"


def test_traced_tactics_from_a_run_and_from_attempts(planned, tmp_path, capsys):
    rows = [{"id": proof, "statement": EASY, "proof": proof} for proof in ("rfl", "sorry")]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    out = tmp_path / "traced.json"
    options = ["--leandojo", "--out", out, "--project", planned.root]
    assert main(list(map(str, ["export", planned.out, tmp_path / "rows.jsonl", *options]))) == 0
    assert capsys.readouterr().out.endswith("1 attempts left out as not accepted, 4 theorems\n")
    traced = {entry["full_name"]: entry["traced_tactics"] for entry in json.loads(out.read_text())}
    assert {name: [t["tactic"] for t in tactics] for name, tactics in traced.items()} == {
        "step": ["simp only [total, h]", "omega"],
        "closed": [],
        "main": ["rw [closed]", "omega"],
        "easy": ["rfl"],
    }
    assert traced["main"][0]["state_after"] == "n : Nat\n⊢ 2 * n % 2 = 0"


def test_another_judges_verdicts_count_only_if_this_one_agrees(tmp_path, export):
    asked = f"{EASY}\nexample : 2 = 2 := sorry"
    sources = {
        "dropped": ("ACCEPTED", asked, EASY.replace("sorry", "rfl")),
        "honest": ("ACCEPTED", asked, asked.replace("sorry", "rfl")),
        "wrong": (
            "DISPROVED",
            f"{OMEGA}theorem w : False := sorry",
            f"{OMEGA}theorem w.disproof : ¬ False := id",
        ),
    }
    for name, (status, statement, source) in sources.items():
        old = Judged(status=status, reply=status, source=source, receipt={"format": 1})
        events = [Started(role="prove", prompt=""), old, Closed(outcome="solved")]
        run = journal(tmp_path / "run", Begun(id=name, statement=statement), *events)
    assert not any(record.solved for record in records.read_run(run))
    project = ["--project", str(make_project(tmp_path / "p"))]
    assert [row["id"] for row in export(run, *project)] == ["honest", "wrong"]
    assert main(["report", str(run), *project, "--out", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<td>1 of 3</td>" in page and "<td>1 no longer accepted, 1 disproved</td>" in page
