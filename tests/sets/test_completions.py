"""Replies as provers write them, judged by Lean. All samples are our own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp import Reward
from lean_mcp.sets.attempts import extract_code, whole_file

CLAIM = "theorem t (a b : Nat) (h : a = b) : b = a"
PROMPT = f"{CLAIM} := by\n"
SOLVED = f"{CLAIM} := by\n  omega\n"

PROOFS = [
    "have k : b = a := by\n  omega\nexact k",
    "have k : b = a := by -- so\n  omega\nexact k",
    "have k : b = a :=\n  h.symm\nexact k",
    "have k :\n    b = a := by\n  omega\nexact k",
    "have k : b = a\n    := by omega\nexact k",
    "have k : b = a := by\n  /- why\nnot -/\n  omega\n\n-- Done:\nexact k",
    "-- We have:\nhave k := h.symm\nexact k",
    "/-\nSo:\n```\n[asy]\n```\ntheorem t : False\n-/\nskip\nomega",
    "/- So -/ skip\n         omega",
    "suffices a = b by\n  omega\nexact h",
    "simp only [h,\n  Nat.add_zero]\nall_goals omega",
    "refine ?_\n· skip\n  omega",
    "· skip\n  omega",
    "cases h with\n| refl => rfl",
    "cases a with\n| zero =>\n  skip\n  omega\n| succ n => omega",
    "calc b = a := h.symm\n  _ = a := rfl",
    "calc\n  b = a := h.symm\n  _ = a := rfl",
    "calc b\n_ = a := h.symm",
    "exact by\n  have k : b = a := by\n    skip\n    omega\n  exact k",
    "refine (by\n  skip\n  omega)",
    "all_goals\n  all_goals\n    skip\n    omega",
    "exact by\n  skip\n  omega",
    "exact Eq.symm\n  (id h)",
    "apply Eq.symm\n  h",
    "all_goals\n  skip\n  omega",
    "first\n  | rfl\n  | omega",
    "skip <;>\n  skip\nomega",
    "skip\n<;> skip\nomega",
    "open Nat in\nomega",
    "set_option maxRecDepth 99 in\nomega",
]

REPLIES = [
    "omega\n```\nSo it holds.\n```\nb = a\n```",
    "omega\n```\nSo it holds:\n```text\nno goals\n```",
    "omega\n```\nUse it so:\n```lean\nexample : 1 = 1 := t 1 1 rfl\n```",
    f"omega\n```\nThe problem was:\n```lean4\n{PROMPT}  sorry\n```",
    f"omega\n```\nFirst:\n```tactics\nimport Std\n```\nThen:\n```tactics\n{PROMPT}```",
    "omega\n```\n\nthat is all\n```\nb = a\n```",
    "omega\n```\nWords.\n</s>\n```",
    "omega\n```\nWords.\n</think>\nMore words.",
    f"omega\n```\nIn full it is\n{PROMPT}  sorry\n```",
    "-- ```lean\n  -- rfl\n  -- ```\n  omega\n```",
    f"```lean3\n{SOLVED}```",
    f"```text\n{SOLVED}```",
    "have k : b = a := by\n    omega\n  skip\n<;> exact k",
    "have hk:\n    b = a := by omega\n  exact hk\n```\nSo:\n```lean\nrfl\n```",
    "omega``` That is all.",
    "omega -- done\n```",
    "omega<|im_end|>",
    "omega\n\nThis closes the goal.",
    "omega\n\n# Explanation\n```lean\nrfl\n```",
    f"omega\n\ntheorem t2 : 1 = 1 := rfl\n\n/-- Again. -/\n{CLAIM} := by\n  rw [",
    "skip\n\tomega",
    "`omega`",
    f"rfl\n```\nNo, that fails.\n</think>\n```lean4\n{SOLVED}```",
    f"sorry\n\n{SOLVED}",
    f"-/\n{SOLVED}```",
    f"Here is the proof:\n\n{SOLVED}\nIt uses `omega`.",
    f"```lean\n{SOLVED}```\nCheck it:\n```lean\n#print axioms t\n```",
    f"```lean4\n{PROMPT}  sorry\n```\nFill it with:\n```lean4\nomega\n```",
    f"```lean4 title=t\n{SOLVED}```",
    f"```lean4 {CLAIM} := by omega```",
    f"````lean\n/-- A figure:\n```\nx\n```\n-/\n{SOLVED}````",
    f"~~~lean\n{SOLVED}~~~",
    "here is the proof\n```\nomega\n```",
    "证明如下\n```\nomega\n```",
    "Proof\n```\nomega\n```\nQED",
    "proof\n```lean\nomega\n```",
    "use the tactic\n```lean\nomega\n```",
    "Sure:\n```\nomega",
    "sure, it is +/- easy\n```lean\nomega\n```",
    "<think>\nomega\n```lean\nrfl\n```\n</think>\nomega",
    f"```lean\n/-\nimport Foo\n-/\ntheorem aux : True := trivial\n{SOLVED}```",
]

WRONG = [
    "",
    "```",
    "I cannot prove this.",
    "rfl\n```\nOr:\n```lean\ntheorem t : 1 = 1 := rfl\n```",
    "theorem t (a b : Nat) (h : a = b) : a = b := h",
    "theorem other (a b : Nat) (h : a = b) : b = a := by omega",
    "exact later a b\n\ntheorem later (a b : Nat) : b = a := sorry",
    "have k : b = a := by\n    sorry\n  exact k",
    f"<think>\n```lean\n{SOLVED}```\n</think>\nI give up.",
]


def verdicts(pool, rows):
    return [result.verdict for result in pool.judge_all(rows)]


def failing(pool, rows):
    return [row for row, got in zip(rows, verdicts(pool, rows), strict=True) if got != "ACCEPTED"]


def test_a_proof_is_accepted_with_its_first_line_stripped_or_not(pool):
    stripped = [proof.replace("\n", "\n  ") for proof in PROOFS]
    written = [*PROOFS, *stripped, *(f"  {proof}\n```" for proof in stripped)]
    files = {whole_file(f"{PROMPT}  sorry", extract_code(text)): text for text in written}
    assert not failing(pool, [{"statement": PROMPT, "completion": t} for t in files.values()])


def test_the_attempt_is_found_in_a_reply(pool):
    assert not failing(pool, [{"formal_statement": PROMPT, "completion": t} for t in REPLIES])


def test_a_wrong_reply_is_rejected(pool):
    rows = [{"statement": PROMPT, "completion": text} for text in WRONG]
    assert verdicts(pool, rows) == ["REJECTED"] * len(WRONG)


@pytest.mark.parametrize("field", ["statement", "formal_statement"])
def test_a_proof_takes_the_place_of_the_real_sorry(pool, field):
    endings = [
        "by\n  -- to do\n  sorry",
        "by -- to do\n  sorry",
        "by /- sorry -/ sorry",
        "by\n  sorry -- replace this sorry",
        "by sorry\n/- no /- sorry -/ sorry -/",
        'by sorry\ndef sorry_free := "sorry"',
        "by\n  -- your proof here",
        "by\n  have k := h\n  sorry",
        "by\n  have k := h; sorry",
        "by have k := h; sorry",
        "by\n  · sorry",
        "by\n  cases h with\n  | refl => sorry",
        "by\n  have k : b = a := by sorry\n  exact k",
        "id (by sorry)",
        "by\nsorry",
        "-- by\n  sorry",
        "\nsorry",
        "sorry",
    ]
    proof = "skip\nomega -- done"
    assert not failing(pool, [{field: f"{CLAIM} := {end}", "proof": proof} for end in endings])


def test_terms_targets_and_other_fields(pool):
    rows = [
        {"statement": PROMPT, "proof": ":= h.symm"},
        {"statement": f"{CLAIM} := sorry", "proof": "have k := h\nk.symm"},
        {"statement": f"{CLAIM} := by exact sorry", "proof": "h.symm"},
        {"statement": f"{PROMPT} sorry\ntheorem u : False := sorry", "targets": ["t"]},
        {"statement": f"namespace N\n{PROMPT} sorry\nend N", "completion": "omega\n\nend N"},
        {"formal_statement": f"/-\nimport A\n-/\n{PROMPT}", "proof": "exact s h"},
        {"statement": PROMPT, "proof": ["omega", "rfl"]},
        {"statement": PROMPT, "code": "", "proof": [], "model_output": "omega"},
        {"statement": PROMPT, "completion": [{"role": "assistant", "content": "omega"}]},
    ]
    rows[3]["proof"], rows[5]["header"] = "omega", "open Eq renaming symm → s"
    assert not failing(pool, rows)


def test_the_api_and_rewards_read_attempts_in_the_same_way(pool, where):
    stripped = PROOFS[0].replace("\n", "\n  ")
    assert pool.judge(PROMPT, stripped).verdict == "ACCEPTED"
    replies = [stripped, REPLIES[0], WRONG[3]]
    assert Reward(**where)(replies, statement=[PROMPT] * 3) == [1, 1, 0]


PIECES = ["```", "```lean", "\n", "  ", "/-", "-/", "--", '"', "by", ":=", "omega", "sorry", "("]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "</think>", "Words.", "\t", "·", "@[", "«", "'"])))
def test_any_text_without_a_command_keeps_the_statement(pieces):
    statement = f"{PROMPT}  sorry\n"
    assert whole_file(statement, extract_code("".join(pieces), statement)).startswith(PROMPT)
