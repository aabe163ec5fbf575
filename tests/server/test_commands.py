"""Shell commands and hooks get what tool calls get: an answer about the files as they are now."""

import json

import anyio
import pytest

from tests.agent import Agent, make_project
from tests.cli.in_process import run
from tests.processes import gated, server, together, until, workers
from tools.soak.site import COMMAND, Site

pytestmark = pytest.mark.anyio

PROBLEM = "theorem t : 1 ≤ 2 := sorry\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory, engine):
    """Its background process stays between the commands."""
    root = make_project(tmp_path_factory.mktemp("commands").resolve() / "p")
    site = Site(root, engine=engine, idle_exit=600, watch=False)
    run(site, "check", "Lib.lean")
    yield site
    run(site, "stop")


def event(site, **fields):
    return json.dumps({"cwd": str(site.root), "session_id": "one", **fields})


def hook(site, name, **fields):
    done = run(site, "hook", name, stdin=event(site, **fields))
    assert done.returncode == 0, done.stderr
    return done.stdout and json.loads(done.stdout)


def context(output):
    return output["hookSpecificOutput"]["additionalContext"]


def edited(site, file):
    return context(hook(site, "edited", tool_input={"file_path": file}))


async def spoiling(site, name, command):
    """Runs the command on a file that would pass, and breaks the file while Lean is at it."""
    file = site.root / f"Lib/{name}.lean"
    file.write_text(gated(site.root, f"Lib/{name}"))

    async def spoil():
        await until(lambda: server(site.root)["running"] and workers(site.root, "busy"))
        file.write_text("theorem t : 1 ≤ 2 := rfl\n")
        (site.root / "Lib" / name).touch()

    return (await together(command, spoil()))[0]


async def test_check_reports_on_a_file_that_changed_meanwhile(site):
    done = await spoiling(site, "A", site.command("check", "Lib/A.lean"))
    assert (done.returncode, done.stdout.split()[0]) == (1, b"FAIL")


async def test_the_hook_reports_on_a_file_that_changed_meanwhile(site):
    given = event(site, tool_input={"file_path": "Lib/B.lean"}).encode()
    command = anyio.run_process([*COMMAND, "hook", "edited"], input=given, env=site.env)
    done = await spoiling(site, "B", command)
    assert context(json.loads(done.stdout)).startswith("Lean on B.lean: FAIL")


async def test_verify_judges_a_submission_that_changed_meanwhile(site):
    (site.root / "Lib/P.lean").write_text(PROBLEM)
    (site.root / "Lib/C.lean").write_text(PROBLEM.replace("sorry", "by decide"))
    assert run(site, "verify", "Lib/P.lean", "Lib/C.lean").returncode == 0
    slow = PROBLEM.replace("sorry", "by\n  sleep 1000\n  decide")
    (site.root / "Lib/C.lean").write_text(slow)

    async def spoil():
        await until(lambda: server(site.root)["running"] and workers(site.root, "busy"))
        (site.root / "Lib/C.lean").write_text(PROBLEM)

    done, _ = await together(site.command("verify", "Lib/P.lean", "Lib/C.lean"), spoil())
    assert (done.returncode, done.stdout.split()[0]) == (1, b"REJECTED")


def test_the_hook_says_what_it_could_not_check(site):
    assert "not checked. There is no file" in edited(site, "Missing.lean")
    assert not hook(site, "edited", tool_input={"file_path": "notes.txt"})


def test_the_hook_does_not_keep_an_agent_waiting(site):
    (site.root / "D.lean").write_text(gated(site.root, "never"))
    hasty = site.changed(reply_within=0.001, share=False)
    assert "D.lean: RUNNING Lean has not finished" in edited(hasty, "D.lean")


async def test_the_stop_hook_blocks_until_the_problem_is_proved(site):
    async with site.stdio() as client:
        agent = Agent(client, site.root)
        await agent("lean_problem", name="p", statement=PROBLEM)
        hook(site, "opened", tool_input={"name": "p"})
        assert hook(site, "stop")["reason"].startswith("Not proved yet: p.")
        await agent("lean_edit", path="Problems/p.lean", declaration="t", proof="by decide")
        await agent("lean_submit", problem="p")
        assert hook(site, "stop") == {}


def test_the_exit_codes_of_verify(site):
    def verify(problem, submission=PROBLEM):
        (site.root / "Lib/Problem.lean").write_text(problem)
        (site.root / "Lib/Solution.lean").write_text(submission)
        return run(site, "verify", "Lib/Problem.lean", "Lib/Solution.lean")

    proved = "theorem claim (p : Prop) : p ∨ ¬p := Classical.em p\n"
    rejected = verify(PROBLEM + proved.replace("Classical.em p", "sorry"), PROBLEM + proved)
    assert (rejected.returncode, rejected.stdout.split()[0]) == (1, "REJECTED")
    review = verify("def a : Nat := sorry", "def a : Nat := 1 + 1")
    assert (review.returncode, review.stdout.split()[0]) == (1, "NEEDS_REVIEW")
    invalid = verify("theorem")
    assert (invalid.returncode, invalid.stdout) == (2, "")
    assert "not a valid problem" in invalid.stderr
