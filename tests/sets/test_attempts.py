"""From a model's completion to a whole file."""

import pytest

from lean_mcp.sets.attempts import extract_code, whole_file

HEADER = "import Std\nopen Nat\n\ndef f := 1\n\n"
CLAIM = "theorem t : f = 1 := by"
STATEMENT = f"{HEADER}/-- Words. -/\n@[simp]\n{CLAIM}\n  sorry\n"


@pytest.mark.parametrize(
    "completion",
    [
        "rfl\n",
        "Plan:\n```lean4\nsorry\n```\nSo:\n```lean\nrfl\n```\nDone.",
        "<think>```lean4\nsorry\n```</think>\n```\nrfl\n```",
        "```Lean4\r\nrfl\r\n```\r\nwhich prints\r\n```text\r\nok\r\n```",
        "```lean4\nrfl```",
        "Cut off:\n```lean4\nrfl",
        "1. This:\n   ```lean\n   rfl\n   ```",
        "rfl\n```\nThe prompt opened that block.",
        "Here it is: ```lean4\nrfl\n```",
    ],
)
def test_the_code_of_a_completion(completion):
    assert extract_code(completion) == "rfl\n"


@pytest.mark.parametrize(
    "code",
    ["skip\nrfl", "  skip\n  rfl\n", "\n    skip\n    rfl", "skip\n  rfl", ":= by\n  skip\n  rfl"],
)
def test_tactics_replace_the_sorry(code):
    assert whole_file(STATEMENT, code) == STATEMENT.replace("sorry", "skip\n  rfl")


def test_a_nested_block_keeps_its_depth():
    assert whole_file("example : P := by sorry", "have h : Q := by\n  simp").endswith("\n    simp")


def test_restated_declarations_follow_the_header():
    code = f"/-- Mine. -/\ntheorem helper : True := trivial\n{CLAIM} rfl"
    assert whole_file(STATEMENT, code) == HEADER + code
    assert (
        whole_file(STATEMENT, f"def f := 1\n{code}")
        == f"import Std\nopen Nat\n\ndef f := 1\n{code}"
    )


def test_a_name_that_comes_twice_means_the_later_one():
    above = "namespace A\ntheorem t : True := trivial\nend A\n"
    assert whole_file(f"{above}{CLAIM} sorry", f"{CLAIM} rfl") == f"{above}{CLAIM} rfl"


def test_a_whole_file_stays_as_it_is():
    solved = STATEMENT.replace("sorry", "rfl")
    assert whole_file(STATEMENT, solved) == solved
    assert whole_file(STATEMENT[11:], solved[11:]) == solved[11:]
