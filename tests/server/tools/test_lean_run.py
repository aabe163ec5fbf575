import pytest

from tests.agent import states

pytestmark = pytest.mark.anyio


async def test_a_snippet_has_its_own_imports(lean):
    code = "#check Std.HashMap"
    assert (await lean("lean_run", code=code)).startswith("FAIL")
    assert "\n2:1 info: Std.HashMap" in await lean("lean_run", code=f"import Std\n{code}")


async def test_snippets_chain_and_branch(lean):
    [root] = states(await lean("lean_run", code="namespace N\ndef x := 20"))
    [left] = states(await lean("lean_run", code="def y := x + 1", state=root))
    [right] = states(await lean("lean_run", code="def y := x + 2", state=root))
    assert (await lean("lean_run", code="#eval N.y", state=left)).endswith("\n1:1 info: 21")
    assert (await lean("lean_run", code="#eval y", state=right)).endswith("\n1:1 info: 22")


async def test_a_files_context_ends_before_the_line(lean):
    path = lean.write("def a := 1\nsection\nvariable (v : Nat)\ndef b :=\n  2\nend\n")
    assert (await lean("lean_run", code="#check a + v", path=path, line=5)).startswith("PASS")
    assert (await lean("lean_run", code="#check b", path=path, line=5)).startswith("FAIL")
    assert (await lean("lean_run", code="#check b", path=path)).startswith("PASS")


async def test_a_snippet_cannot_continue_the_proof_before_it(lean):
    path = lean.write("example : True := by\n  skip\n")
    assert (await lean("lean_run", code="  trivial", path=path)).startswith("FAIL 1 error\n1:3")


async def test_what_is_unproved_in_the_context_is_named(lean):
    path = lean.write("theorem lie : False := sorry\n")
    reply = await lean("lean_run", code="example : False := lie", path=path)
    assert reply.endswith("\nnot proved in the context: lie")


async def test_a_snippets_goal_can_be_tried(lean):
    path = lean.write("def n := 3\n")
    reply = await lean("lean_run", code="\nexample : n = 3 := by sorry", path=path)
    end, goal = states(reply)
    assert f"2:23 sorry [{goal}]" in reply
    assert (await lean("lean_try", state=goal, tactics=["rfl"])).startswith("SOLVED")
    assert "lean_try" in await lean.error("lean_run", code="#eval 1", state=goal)
    assert "lean_run" in await lean.error("lean_try", state=end)


async def test_snippets_leave_nothing_behind(lean):
    for _ in range(2):
        assert (await lean("lean_run", code="def once := 1")).startswith("PASS")


@pytest.mark.parametrize(
    "arguments", [{"code": " "}, {"code": "a", "line": 1}, {"code": "a", "state": "s0"}]
)
async def test_bad_arguments_are_refused(lean, arguments):
    assert await lean.error("lean_run", **arguments)
