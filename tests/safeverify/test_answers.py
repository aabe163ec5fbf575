import pytest

from safeverify.answers import literal_text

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
