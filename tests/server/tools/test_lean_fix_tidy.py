"""`lean_fix` with the mode `tidy`."""

from textwrap import dedent

import pytest

pytestmark = pytest.mark.anyio

# A line that starts with `<` is only in the text before, and one with `>` only in that after.
MESSY = """
      opaque P : Nat → Prop
      axiom step {n : Nat} : P n → P (n + 1)
      theorem dead (a : Nat) (h : P a) (spare : 0 < a) : P (a + 1) ∧ P a := by
    <   -- Never needed.
    <   have one : a + 0 = a := by
    <     rfl
    <     -- Under it.
    <   have two : a = a + 0 := one.symm  -- Beside it.
        -- A heading.

    <   try omega
        constructor
    <   · have outer : P (a + 1) := by
    <       have inner : P (a + 1) := by
    <         -- From 𝔸 on.
    <         apply step
    <         exact h  -- Here.
    <         <;> omega
    <         -- Again.
    <         <;> simp
    <       exact inner
    <     exact outer
    >   · -- From 𝔸 on.
    >     apply step
    >     exact h  -- Here.
    <   · skip; try exact h
    >   · exact h
      theorem block (a b : Nat) (h : a < b) : a < b + 2 := by
        -- It grows.
    <   have k : b < b + 1 := by omega
    <   have l : b + 1 < b + 2 := by omega
    <   have m : a < b + 1 := by omega
    <   -- All together.
    <   exact Nat.lt_trans (Nat.lt_trans h k) (Nat.lt_of_le_of_lt (by have := m; omega) l)
    >   omega
      theorem pinned (xs : List Nat) (h : P (xs ++ []).length) : P (xs.length + 1) := by
    <   try omega
    <   simp at h
    >   simp only [List.append_nil] at h
        exact step h
      theorem unfinished (a : Nat) : P a ∧ a + 0 = a := by
        have later : a ≤ a := by
    <     omega <;> omega
    >     omega
    <   refine ⟨?_, by simp [Nat.mul_comm, Nat.add_assoc]⟩
    >   refine ⟨?_, by simp⟩
        sorry
      example : ∀ n : Nat, n = n
    <   | 0 => by skip; rfl
    >   | 0 => by rfl
        | _ + 1 => rfl
"""
LEFT_ALONE = """
    def value : Nat := by
      have : 1 = 1 := rfl
      exact 3
    theorem broken : 1 = 2 := by
      have : 1 = 1 := rfl
      rfl
    @[simp] theorem unfolds : value = 3 := rfl
    theorem shown (a : Nat) : a = a := by
      show a = a
      rfl
    theorem would_warn (a : Nat) (h : 0 < a) : a = a := by
      have := h
      rfl
    theorem printed : True := by
      have := Classical.em True
      trivial
    /-- info: 'printed' depends on axioms: [propext, Classical.choice, Quot.sound] -/
    #guard_msgs in #print axioms printed
    theorem proved_by_itself (a b : Nat) (h : a < b) : a < b + 2 ∧ a < b + 1 := by
      have claim : a < b + 1 := sorry
      refine ⟨by omega, ?_⟩
      have real : b < b + 1 := by omega
      exact Nat.lt_trans h real
    theorem declares (n : Nat) : n = n := by
      let rec cited (k : Nat) : k = k := rfl
      exact rfl
    theorem explained (p : Nat → Prop) (a : Nat) (h : p a) : p (0 + a) := by
      simpa only [Nat.zero_add, -- About the first.
        ↓reduceIte] using h
    theorem no_axiom (a b : Nat) (h : a < b) : a < b + 1 := by
      exact Nat.lt_trans h (Nat.lt_succ_self b)
"""


def side(text, other):
    lines = dedent(text).removeprefix("\n").splitlines()
    return "".join(f"{line[2:]}\n" for line in lines if not line.startswith(other))


async def test_what_a_proof_can_do_without_goes_and_the_other_comments_stay(lean):
    path = lean.write(side(MESSY, ">"))
    reply = await lean("lean_fix", path=path, mode="tidy")
    assert lean.read(path) == side(MESSY, "<")
    assert reply.startswith("SORRY") and "note, line 3: dead does not need spare" in reply
    assert "pinned: 10 → 12 tokens (1 idle tactic, 1 pinned simp)" in reply
    assert "nothing changed" in await lean("lean_fix", path=path, mode="tidy")


async def test_nothing_changes_that_would_cost_a_value_a_warning_an_axiom_or_a_later_command(lean):
    path = lean.write(text := dedent(LEFT_ALONE).lstrip())
    reply = await lean("lean_fix", path=path, mode="tidy")
    assert lean.read(path) == text
    assert reply.startswith("FAIL") and "would_warn does not need h" in reply


async def test_one_theorem_of_a_file_with_odd_bytes(lean):
    text = "-- 𝔸\r\ntheorem a : True := by\r\n  skip\r\n  trivial\r\n"
    text += "variable (n : Nat)\r\nopen Nat in\r\ntheorem b : '𝔸' = '𝔸' ∧ n = n := by\r\n{}"
    path = lean.write(text.format("  skip\r\n  constructor\r\n  rfl\r\n  rfl <;> rfl").encode())
    await lean("lean_fix", path=path, declaration="b", mode="tidy")
    assert lean.read(path) == text.format("  constructor\r\n  rfl\r\n  rfl")
