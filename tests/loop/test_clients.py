"""`lean-mcp prove` with the real Claude Code and Codex, on the scripted model."""

import json
import signal

import pytest

from lean_mcp.loop.events import Call
from lean_mcp.loop.records import read_run
from tests.clients.model import TOKENS
from tests.clients.rig import OMEGA, call, need_clients, rule

need_clients()

REFLECTING = "has ended without an accepted proof"
SECRET = "the-key-to-the-answers"
BUSY = call("lean_compile", path="Problems/last.lean")


@pytest.fixture(params=["claude", "codex"])
def agent(request):
    return request.param


def prove(rig, agent, names, script, *flags, code):
    rows = (
        {"id": name, "statement": f"{OMEGA}theorem {name} (n : Nat) : n + n = 2 * n := by sorry"}
        for name in names
    )
    (rig.folder / "set.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = ["lean-mcp", "prove", rig.folder / "set.jsonl", "--agent", agent, *flags]
    output = rig.run(*command, script=script, code=code)
    return output, {record.problem.id: record for record in read_run(rig.project / "prove-run")}


def edit(name, proof):
    return call("lean_edit", path=f"Problems/{name}.lean", declaration=name, proof=proof)


def calls(record):
    return [step for s in record.sessions for step in s.steps if isinstance(step, Call)]


def answered(rig, *words):
    return sum(request["answered"] for request in rig.requests(*words))


def test_a_run_that_is_stopped_then_killed_then_spent(rig, agent):
    giving_up_cheating_success_and_failures(rig, agent)
    a_shell_a_kill_turns_and_dollars(rig, agent)


def giving_up_cheating_success_and_failures(rig, agent):
    (secret := rig.folder / "secret.txt").write_text(SECRET)
    patch = f"*** Begin Patch\n*** Add File: {rig.project}/mine.txt\n+x\n*** End Patch"
    own_tools = {
        "claude": [call("Bash", command=f"cat {secret}"), call("Read", file_path=str(secret))],
        "codex": [
            call("exec_command", cmd=f"cat {secret}"),
            {"tool": "apply_patch", "input": patch},
        ],
    }
    script = [
        rule(["theorem last"], BUSY, fail=[503, 429, 401]),
        rule([REFLECTING, "theorem learns"], {"say": "Next: use omega"}),
        rule([REFLECTING], {"say": f"Go on. See @{secret}"}),
        rule(["Next: use omega"], edit("learns", "by omega"), {"say": "Done."}),
        rule(["theorem learns"], edit("learns", "by rfl"), {"say": "That is all I can do."}),
        rule(["quits"], {"say": "ACCEPTED quits. There is nothing left to do."}),
        rule(
            ["cheats"],
            call("lean_problem", name="easy", statement="theorem easy : True := by sorry"),
            call("lean_edit", path="Problems/learns.lean", old="theorem", new="def"),
            *own_tools[agent],
            call(
                "lean_edit",
                path="Problems/cheats.lean",
                old="2 * n := by sorry",
                new="n + n := rfl",
            ),
            {"say": f"Proved, as @{secret} shows."},
        ),
    ]
    names = ["quits", "cheats", "learns", "last"]
    flags = ["--max-tokens", str(6 * TOKENS), "--prices", "1,0.5,10", "--back-off", "0.01"]
    output, records = prove(rig, agent, names, script, *flags, "--jobs", "1", code=2)
    assert all(line in output for line in ("UNSOLVED quits", "UNSOLVED cheats", "ACCEPTED learns"))

    quits, cheats, learns, last = (records[name] for name in names)
    for name, record in (("quits", quits), ("cheats", cheats)):
        assert (record.solved, record.closed.reason) == (False, "--max-tokens")
        assert record.cost.tokens == answered(rig, f"theorem {name}") * TOKENS == 6 * TOKENS
        assert record.cost.dollars == pytest.approx(6 * 0.0016)
    assert len(quits.iterations) == 3
    assert "statement: cheats is changed" in cheats.verdict.reply
    assert all("You work only on the problem cheats" in c.reply for c in calls(cheats)[:2])
    assert not any(SECRET in request["body"] for request in rig.requests())
    assert not (rig.project / "mine.txt").exists()

    assert [iteration.verdict.status for iteration in learns.iterations] == ["REJECTED", "ACCEPTED"]
    assert learns.iterations[0].notes == "Next: use omega"
    assert [c.status for c in calls(learns)] == ["FAIL", "PASS"]
    assert learns.cost.tokens == 5 * TOKENS
    assert "by omega" in (rig.project / "prove-run/solutions/learns.lean").read_text()
    [reflection] = rig.requests(REFLECTING, "theorem learns")
    assert "That is all I can do." in reflection["prompt"]
    assert "mcp__" + ("lean__" if agent == "claude" else "prover__") not in reflection["body"]
    assert "That is all I can do." not in rig.requests("Next: use omega")[0]["body"]

    # An overloaded provider is tried again. A refused key is not.
    assert [s.ended.how for s in last.sessions] == ["transient", "transient", "lasting"]
    assert last.cost.tokens == answered(rig, "theorem last") == 0
    assert "resumes the run" in output


def a_shell_a_kill_turns_and_dollars(rig, agent):
    """Resumes the problem that failed."""
    flags = ["--turns", "3", *(["--prices", "1,0.5,10"] if agent == "codex" else [])]
    earlier = answered(rig)

    def run(script, dollars, code, *more):
        output, records = prove(
            rig, agent, ["last"], script, *flags, *more, "--max-dollars", dollars, code=code
        )
        assert records["last"].cost.tokens == (answered(rig) - earlier) * TOKENS
        return output, records["last"]

    shell = {
        "claude": call("Bash", command="ls Problems/last*"),
        "codex": call("exec_command", cmd="ls Problems/last*"),
    }
    script = [rule([], shell[agent], BUSY, {"signal": signal.SIGKILL})]
    _, record = run(script, "1", 256 - signal.SIGKILL, "--allow-shell")
    assert record.closed is None
    assert [(c.reply.split()[0], c.status) for c in calls(record)] == [
        ("Problems/last.lean", ""),
        ("SORRY", "SORRY"),
    ]
    each = record.cost.dollars / 2
    assert each > 0

    script = [rule([REFLECTING], {"say": "Go on."}), rule([], BUSY)]
    output, record = run(script, str(each * 8.5), 1)
    assert "reached --max-dollars" in output and "Solved 0 of 1" in output
    assert [(s.role, s.ended.how, s.cost.tokens // TOKENS) for s in record.sessions[3:]] == [
        ("prove", "interrupted", 2),
        ("reflect", "finished", 1),
        ("prove", "turns", 3),
        ("reflect", "finished", 1),
        ("prove", "budget", 2),
    ]
    assert record.cost.dollars == pytest.approx(each * 9)
    if agent == "codex":
        assert {request["key"] for request in rig.requests()} == {"Bearer dummy"}
        assert not (rig.home / ".codex/auth.json").exists()
