"""`lean-mcp prove` with a command as the agent, and real Lean."""

import json

import psutil
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Call
from lean_mcp.loop.records import read_record
from lean_mcp.loop.run_folder import RunFolder, by_name
from lean_mcp.sets import Task
from tests.agent import LAKEFILE
from tests.clients.rig import OMEGA, call
from tests.loop.bench import PAY, Bench

PUTNAM = """\
abbrev putnam_1_solution : Nat → Nat := sorry
-- fun secret => 2 * secret
theorem putnam_1 (n : Nat) : n + n = putnam_1_solution n := sorry
"""


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def edit(name, proof, declaration=None):
    path = f"Problems/{name}.lean"
    return call("lean_edit", path=path, declaration=declaration or name, proof=proof)


def replies(record):
    return [step.reply for s in record.sessions for step in s.steps if isinstance(step, Call)]


def test_each_way_that_a_problem_ends(bench, capsys):
    statement = OMEGA + "theorem {} (n : Nat) : n + n = 2 * n := by omega"
    for name in ("elsewhere", "direct", "crashes"):
        bench.add(name)
    bench.add("broken", "theorem broken : nothing = 1 + true := sorry")
    bench.add("false", "theorem wrong : 1 = 2 := sorry")
    bench.add("review", PUTNAM.replace("-- fun secret => 2 * secret\n", ""))
    bench.add("putnam_1", PUTNAM)
    bench.add("guess", "def f : Nat → Nat := sorry\ntheorem guess : f 1 = 2 := sorry")
    guess = [edit("guess", "fun n => 2 * n", "f"), edit("guess", "rfl")]
    other = {"statement": "theorem e : True := sorry", "code": "theorem e : True := trivial"}
    disproof = f"{OMEGA}theorem wrong.disproof : ¬ (1 = 2) := by decide"

    def answer(name, value, proof):
        return [edit(name, value, "putnam_1_solution"), edit(name, proof, "putnam_1"), PAY]

    script = {
        "elsewhere": [[PAY, call("lean_submit", **other), call("lean_notes", problem="direct")]],
        "direct": [[PAY, call("lean_submit", problem="direct", code=statement.format("direct"))]],
        "crashes": [[PAY, edit("crashes", "by omega"), {"exit": 1}]],
        "false": [[PAY, call("lean_submit", problem="false", code=disproof)]],
        "review": [answer("review", "fun n => n + n", "rfl")],
        "guess": [[PAY, *guess, call("lean_legality", problem="guess")]],
        "putnam_1": [
            [
                call("lean_lookup", path=str(bench.set / "putnam_1.lean"), show="source"),
                call("lean_run", code=f'#eval IO.FS.readFile "{bench.set}/putnam_1.lean"'),
                *answer("putnam_1", "fun n => n + n", "rfl"),
            ],
            answer("putnam_1", "fun n => 2 * n", "(Nat.two_mul n).symm"),
        ],
    }
    answers = json.dumps({"guess/f": "fun n => 2 * n"})
    assert bench.prove(script, "--max-dollars", 2, "--back-off", 0.01, "--answers", answers) == 1
    records = bench.records()
    assert {name: record.closed.outcome for name, record in records.items()} == {
        "elsewhere": "budget",
        "direct": "solved",
        "crashes": "solved",
        "broken": "invalid",
        "false": "solved",
        "review": "review",
        "guess": "solved",
        "putnam_1": "solved",
    }
    assert "Solved 5 of 8, for 900 tokens, $9.00." in capsys.readouterr().out
    assert all(reply.startswith("Nothing was done.") for reply in replies(records["elsewhere"]))
    assert records["false"].verdict.status == "DISPROVED"
    verdicts = [iteration.verdict.status for iteration in records["putnam_1"].iterations]
    assert verdicts == ["NEEDS_REVIEW", "ACCEPTED"]
    # No tool confirms a guess at the operator's answer.
    assert replies(records["guess"])[-1] == "LEGAL; will need review: f"
    assert not any(b"secret" in file.read_bytes() for file in bench.out.rglob("*.*"))
    assert not (bench.root / "Problems").exists()


def test_a_run_resumes_with_what_it_has_spent_and_what_still_passes(bench, capsys):
    helper = bench.root / "Lib/Helper.lean"
    helper.write_text(f"{OMEGA}theorem helper : 1 = 1 := rfl")
    bench.add("a")
    bench.add("b", "theorem b : 1 = 1 := sorry")
    code = f"{OMEGA}import Lib.Helper\ntheorem b : 1 = 1 := helper"
    script = {
        "a": [[PAY], [PAY], [PAY, edit("a", "by omega")]],
        "b": [[PAY, call("lean_submit", problem="b", code=code)]],
    }
    assert bench.prove(script, "--total-dollars", 2, "--jobs", 1) == 1
    assert "1 not started" in capsys.readouterr().out
    journal = bench.out / "records/a.jsonl"
    with journal.open("ab") as file:
        file.write(b'{"kind": "usa')
    # On another machine, only the records are left.
    assert bench.prove(script, "--max-tokens", 1000, "--data-dir", bench.folder / "new") == 0
    assert [record.cost.dollars for record in bench.records().values()] == [3, 1]
    finished = journal.read_bytes()
    helper.write_text(f"{OMEGA}theorem helper : 1 = 1 := sorry")
    assert bench.prove({}, "--max-dollars", 1) == 1
    assert "UNSOLVED b" in (said := capsys.readouterr().out) and "Solved 1 of 2" in said
    assert journal.read_bytes() == finished and not bench.records()["b"].solved
    assert [file.name for file in (bench.out / "solutions").iterdir()] == ["a.lean"]

    bench.add("a", "theorem a : True := sorry")
    assert bench.prove({}, "--max-tokens", 1000) == 2
    assert "another statement" in capsys.readouterr().err


def test_time_ends_an_agent_with_all_that_it_started(bench):
    bench.add("a")
    for seconds in (1.5, 4, 10, 30, 300):  # A busy machine may spend some on opening the problem.
        assert bench.prove({"a": [["hang"]]}, "--max-seconds", seconds) == 1
        record = bench.records()["a"]
        if said := [step.text for s in record.sessions if s.role == "prove" for step in s.steps]:
            break
    assert record.closed.reason == "--max-seconds"
    assert not psutil.pid_exists(pid := int(said[0])) or psutil.Process(pid).status() == "zombie"


@pytest.mark.parametrize(
    ("steps", "sessions", "why"),
    [
        ([], 1, "reported no tokens"),
        ([{"exit": 78}], 1, "exited with code 78"),
        ([{"exit": 75}], 3, "3 times in a row"),
        ([{"usage": {"input_tokens": -1}}], 1, "none negative"),
    ],
)
def test_a_failure_that_lasts_stops_the_run(bench, capsys, steps, sessions, why):
    bench.add("a")
    assert bench.prove({"a": [steps]}, "--max-tokens", 9, "--retries", 2, "--back-off", 0.01) == 2
    assert why in capsys.readouterr().err
    record = bench.records()["a"]
    assert (len(record.sessions), record.closed) == (sessions, None)


def test_a_file_of_the_project_keeps_its_imports_and_options(bench):
    (bench.root / "lakefile.toml").write_text(LAKEFILE + "leanOptions = {autoImplicit = false}\n")
    (bench.root / "Lib/Base.lean").write_text(f"{OMEGA}def double (n : Nat) := n + n")
    bench.set = bench.root / "Lib"
    bench.add("a", "import Lib.Base\ntheorem a : double 2 = 4 := sorry")
    loose = call("lean_run", path="Problems/a.lean", code="theorem x : m = m := rfl")
    base = call("lean_edit", path="Lib/Base.lean", old="n + n", new="4")
    assert bench.prove({"a": [[PAY, loose, base, edit("a", "rfl")]]}, "--max-dollars", 2) == 0
    assert [reply.split()[0] for reply in replies(bench.records()["a"])] == [
        "FAIL",
        "Nothing",
        "PASS",
    ]
    assert "sorry" in (bench.set / "a.lean").read_text()


def test_what_is_refused_before_an_agent_starts(bench, capsys):
    def refused(why, *flags):
        assert bench.prove({}, *flags) == 2
        assert why in capsys.readouterr().err

    refused("Give a budget")
    refused("not installed", "--max-seconds", 9, "--agent", "no-such-agent")
    (codex := bench.folder / "codex").touch(0o755)
    refused("needs --prices", "--max-dollars", 1, "--agent", codex)
    bench.add("putnam_1", PUTNAM)
    refused("Without the sandbox", "--max-seconds", 9, "--sandbox", "off")
    refused("holds other files", "--max-seconds", 9, "--out", bench.root)
    with RunFolder(bench.out).claim():
        refused("Another `lean-mcp prove`", "--max-seconds", 9)
    bench.set = bench.set.rename(bench.root / "set")
    refused("the agent can read it", "--max-seconds", 9)


def test_any_id_gets_a_name_of_its_own():
    ids = ["a", "A", "a", "../a", "", "a-2"]
    tasks = [Task(id_, f"statement {number}") for number, id_ in enumerate(ids)]
    assert list(by_name([*tasks, tasks[0]])) == ["a", "A-2", "a-3", "_._a", "_", "a-2-2"]


def test_records_of_a_later_release_are_refused(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"kind": "problem", "format": 2}\n')
    with pytest.raises(LeanMcpError, match="later lean-mcp"):
        read_record(file)
