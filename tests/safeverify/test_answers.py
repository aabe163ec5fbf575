import pytest

from lean_mcp.problems import statements
from safeverify.answers import literal_text
from safeverify.problem import InvalidProblem

ONE = ("numeral", "1")


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ([("negative", ""), ("numeral", "25e-1")], "(-25e-1)"),
        ([("pair", ""), ONE, ("cons", ""), ("truth", "True"), ("nil", "")], "(1, [True])"),
        ([("string", 'a"\\\n)é')], '"a\\x22\\x5c\\x0a)é"'),
    ],
)
def test_a_literal_becomes_lean_text(tokens, text):
    assert literal_text(tokens) == text


@pytest.mark.parametrize(
    "tokens",
    [
        [],
        [("numeral", "1) #eval (2")],
        [("numeral", "1\n")],
        [("truth", "by_elab x")],
        [("code", "1")],
        [("pair", ""), ONE],
        [("cons", ""), ONE, ONE],
        [("negative", "")] * 5000 + [ONE],
    ],
)
def test_a_worker_cannot_pass_code_off_as_a_literal(tokens):
    assert literal_text(tokens) is None


@pytest.mark.anyio
async def test_answer_sorry_is_never_locked_as_true(ws):
    syntax = 'syntax (name := Google.answer) "answer(" term ")" : term\n'
    meaning = "macro_rules | `(answer($_)) => `(True)\n"
    with pytest.raises(InvalidProblem, match=r"3: Lean reads answer\(sorry\) as True"):
        await statements.lock(ws, f"{syntax}{meaning}theorem t : answer(sorry) ↔ 1 = 1 := sorry")
