"""`lean_notes` and the prompts."""

import pytest
from mcp import MCPError

from lean_mcp.problems.notes import MAX_NOTES_BYTES

pytestmark = pytest.mark.anyio


async def test_notes_are_added_to_replaced_and_kept_small(lean):
    await lean("lean_problem", name="noted", statement="theorem t : 1 = 1 := by sorry")
    assert await lean("lean_notes", problem="noted") == "NOTES none yet"
    for note in (
        "omega fails: x * y",
        "use Nat.mul_le_mul ≤\r\n'; DROP TABLE notes",
        "omega fails: x * y",
    ):
        assert (await lean("lean_notes", problem="noted", add=note)).startswith("NOTES saved")
    kept = "NOTES\nomega fails: x * y\nuse Nat.mul_le_mul ≤\n'; DROP TABLE notes"
    assert await lean("lean_notes", problem="noted") == kept
    for change in ("add", "replace"):
        long = {change: "≤" * (MAX_NOTES_BYTES // 3 + 1)}
        assert "Nothing changed" in await lean.error("lean_notes", problem="noted", **long)
    assert "not both" in await lean.error("lean_notes", problem="noted", add="a", replace="b")
    assert await lean("lean_notes", problem="noted") == kept
    await lean("lean_notes", problem="noted", replace="short")
    assert await lean("lean_notes", problem="noted") == "NOTES\nshort"
    await lean("lean_notes", problem="noted", replace="")
    assert await lean("lean_notes", problem="noted") == "NOTES none yet"
    assert "There is no problem" in await lean.error("lean_notes", problem="unheard of", add="a")


async def test_each_prompt_carries_its_arguments_as_they_are(lean):
    listed = (await lean.client.list_prompts()).prompts
    assert [prompt.name for prompt in listed] == [
        "prove",
        "change_project",
        "formalize",
        "review_sketch",
        "reflect",
    ]
    for prompt in listed:
        given = {argument.name: f"{{x | {argument.name} ≤ 1}}" for argument in prompt.arguments}
        [message] = (await lean.client.get_prompt(prompt.name, given)).messages
        assert all(text in message.content.text for text in given.values())


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("solve", {}, "There are: prove"),
        ("prove", {}, "prove takes: problem"),
        ("reflect", {"problem": "p", "log": "x"}, "transcript"),
    ],
)
async def test_a_wrong_request_for_a_prompt_is_told_what_is_right(lean, name, arguments, said):
    with pytest.raises(MCPError, match=said):
        await lean.client.get_prompt(name, arguments)


async def test_resuming_gives_the_notes_the_plan_and_the_file_in_one_reply(lean):
    statement = "opaque P : Nat → Prop\ntheorem both : P 1 ∧ P 2 := by sorry"
    opened = await lean("lean_problem", name="resumed", statement=statement)
    assert "notes:" not in opened and "plan:" not in opened
    await lean("lean_notes", problem="resumed", add="P is opaque")
    sketch = """theorem one : P 1 := sorry
theorem two : P 2 := sorry
theorem both : P 1 ∧ P 2 := ⟨one, two⟩"""
    await lean("lean_plan", problem="resumed", goal="both", code=sketch)
    reply = await lean("lean_problem", name="resumed")
    assert "\nnotes:\n  P is opaque\nplan: 2 to prove, 0 proved\n" in reply
    assert "\n  both ← one, two\nSORRY 1 sorry\n" in reply
