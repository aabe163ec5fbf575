import random
from collections import Counter

import anyio
import pytest

from tools.damage import KINDS, ORDINARY, PROOF, damage, outcome

pytestmark = pytest.mark.anyio

TWO = "theorem a : 1 ≤ 2 := by\n  sorry\n\n-- About b.\ntheorem b : 2 ≤ 3 := by\n  sorry\n"


async def test_an_edit_writes_and_compiles(lean):
    path = lean.write(TWO)
    reply = await lean("lean_edit", path=path, old="sorry", new="decide", line=6)
    assert reply.startswith("SORRY 1 sorry\n2:3 sorry in a")
    assert await lean("lean_edit", path=path, declaration="a", proof="Nat.le_succ 1") == "PASS"
    assert lean.read(path) == TWO.replace("by\n  sorry", "Nat.le_succ 1", 1).replace(
        "sorry", "decide"
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            {"old": "sorry", "new": "x"},
            "2 times. Add `line` or `all`, or more text:\n2:   sorry\n6:   sorry",
        ),
        ({"old": "sorry", "new": "x", "line": 4}, "not on line 4"),
        ({"old": "theorem b : 2 <= 3", "new": "x"}, "Nearest:\n5: theorem b : 2 ≤ 3 := by"),
        ({"new": "x"}, "exists"),
        ({"old": "sorry"}, "give `old` and `new`"),
        ({"old": "a", "new": "b", "declaration": "a", "proof": "x"}, "give `old` and `new`"),
        ({"declaration": "bb", "proof": "x"}, "Nearest:\n5: b"),
        ({"declaration": "a", "proof": " "}, "empty"),
        ({"declaration": "a", "proof": "| 0 => rfl"}, "Write `fun | …`"),
    ],
)
async def test_a_refused_edit_changes_nothing(lean, arguments, said):
    path = lean.write(TWO)
    assert said in await lean.error("lean_edit", path=path, **arguments)
    assert lean.read(path) == TWO


async def test_line_ends_and_permissions_stay(lean):
    path = lean.write(TWO.replace("\n", "\r\n").replace("b.\r\n", "b.\n").encode())
    (lean.root / path).chmod(0o640)
    await lean("lean_edit", path=path, old="3 := by\n  sorry", new="3 := by\n  skip\n  decide")
    assert await lean("lean_edit", path=path, declaration="a", proof="by\n  omega") == "PASS"
    assert lean.read(path) == (
        "theorem a : 1 ≤ 2 := by\r\n  omega\r\n\r\n-- About b.\n"
        "theorem b : 2 ≤ 3 := by\r\n  skip\r\n  decide\r\n"
    )
    assert (lean.root / path).stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("theorem t (_h : (let x := 1; x) = 1 := by rfl) : 0 < 1 ", ":= sorry"),
        ("/-- 𝓤 := -/\n@[simp] private theorem t : 0 < 1 ", ":= by\n  sorry"),
        ("open Nat in\ntheorem t : 0 < 1 ", ":= by\n  exact (("),
        ("theorem t : 0 < 1 ", ":= by\nskip\nomega"),
        ("theorem t : 0 < 1 ", ":=\nsorry"),
        ("theorem t : 0 < 1 ", ":= by\n  have prefix : 1 = 1 := rfl\n  exact prefix"),
        ("theorem t : 0 < 1 ", ":= by\n  skip\n  /-- Why. -/\n-- exact h\n  omega"),
        ("theorem t : 0 < 1 ", ':= by\n  exact "unclosed'),
        ("theorem t : 0 < 1 ", ":= by\n  skip /- unclosed\n  omega"),
        ("theorem t : 0 < 1 ", ":=\n  let rec go (n : Nat) := (\n  termination_by n\n  go 0"),
        ("theorem t : 0 < 1 ", ":= by\n  simp [\n\n  ) exact oops\n  done"),
        ("theorem t : 0 < 1 ", ":= by\n  skip\n ⟩ junk\n  open Nat in simp"),
        ("theorem t : 0 < 1 ", ":= by"),
        ("theorem t : 0 < 1 ", ":= by\n  repeat sleep 20"),
        ("theorem t : ∀ b : Bool, b = b\n  ", "| true => rfl\n  | false => sorry"),
    ],
)
async def test_a_proof_is_replaced_whole_and_nothing_else_is(lean, head, body):
    before, after = "namespace N\n", "\n\n/- Kept. -/\ntheorem u : True := trivial\nend N\n"
    path = lean.write((before + head + body + after).encode())
    assert await lean("lean_edit", path=path, declaration="t", proof="by decide") == "PASS"
    assert lean.read(path) == before + head + ":= by decide" + after


@pytest.mark.parametrize(
    ("body", "after"),
    [
        (":= by\n  have h : True :=", "\n\n-- Why.\nopen Nat\n"),
        (":= by\n  exact", " -- Here.\n/- And\nhere. -/\nset_option autoImplicit false\n"),
        (":= by\n  skip <;>", "\n\nopen Nat in\n/-- Doc. -/\n@[simp] theorem u : 1 = 1 := rfl\n"),
        (":=", "\n\n  -- Indented.\nset_option autoImplicit false in\ndef u := 1\n"),
        (":= by\n  simp [", "\n\nlemma unknownHere : True := trivial\n"),
        (":= by sorry", " theorem u : True := trivial\n"),
        (":= go (", "\nwhere\n  /-- Doc. -/\n  go : True := trivial\n"),
        (":= go", " where go : 0 < 1 := sorry\n"),
        (":= by\n  simp", "\n\n<<<<<<< HEAD\ntheorem u : True := trivial\n"),
        (":= sorry", "\n\n...\n\ntheorem u : True := trivial\n"),
        ("", "\n\ntheorem u : True := trivial\n"),
    ],
)
async def test_what_follows_a_proof_stays(lean, body, after):
    path = lean.write(f"theorem t : 0 < 1 {body}".rstrip().encode() + after.encode())
    await lean("lean_edit", path=path, declaration="t", proof="by decide")
    assert lean.read(path) == f"theorem t : 0 < 1 := by decide{after}"


async def test_the_where_of_a_declaration_after_the_proof_replaces_nothing(lean):
    path = lean.write("def a : Nat := go\nwhere go := 1")
    proof = "go\ninstance : Inhabited Nat where default := 2"
    await lean("lean_edit", path=path, declaration="a", proof=proof)
    assert lean.read(path) == f"def a : Nat := {proof}\nwhere go := 1"


DOWN = "def a (n : Nat) : Nat := if h : n = 0 then 0 else a (n - 1)"


@pytest.mark.parametrize(
    ("old", "proof", "new"),
    [
        (
            "def a : Type := Nat\nderiving Inhabited",
            "Int",
            "def a : Type := Int\nderiving Inhabited",
        ),
        (
            "def a : Type := (\n  deriving Inhabited",
            "Int",
            "def a : Type := Int\n  deriving Inhabited",
        ),
        (
            "def a := go where go : Nat := 1",
            "go -- Why.",
            "def a := go -- Why.\n  where go : Nat := 1",
        ),
        (
            "def a : Nat := go\nwhere go := 1",
            "up where up := 2",
            "def a : Nat := up\nwhere up := 2",
        ),
        (
            f"{DOWN}\n-- Falls.\ntermination_by n\ndecreasing_by sorry",
            "if h : n = 0 then 0 else a (n - 1)\ndecreasing_by omega",
            f"{DOWN}\n-- Falls.\ntermination_by n\ndecreasing_by omega",
        ),
        (
            "def a (n : Nat) : Nat := go\nwhere go := 1",
            "if h : n = 0 then 0 else a (n - 1)\ntermination_by n",
            f"{DOWN}\ntermination_by n\nwhere go := 1",
        ),
        (
            "def a : Nat :=\n  let rec go (n : Nat) := n\n  termination_by n\n  go 0",
            "1",
            "def a : Nat := 1",
        ),
        (
            "mutual\n  def a : Nat := (1 +\n\n  -- Next.\n  def b : Nat := 2\nend",
            "1",
            "mutual\n  def a : Nat := 1\n\n  -- Next.\n  def b : Nat := 2\nend",
        ),
        (
            "mutual\ndef b : Nat := 2\ndef a : Nat := by\n  exact\nend",
            "1",
            "mutual\ndef b : Nat := 2\ndef a : Nat := 1\nend",
        ),
    ],
)
async def test_a_clause_stays_unless_the_proof_has_its_own(lean, old, proof, new):
    path = lean.write(old)
    assert await lean("lean_edit", path=path, declaration="a", proof=proof) == "PASS"
    assert lean.read(path) == new


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('def a : String := "hi\n\ntheorem b : True := trivial\n\ndef s := "x"\n', 3),
        ('def a : String := "hi\n\n  theorem b : True := trivial\n-- 5"\n', 3),
        ("def a : Nat := 1 /- Why\n\ntheorem b : True := trivial\n\n-- -/ + 2\n", 3),
        ("def a : Nat := «x\n\nopen Nat\n\ndef «b c» := 1\n", 3),
        ("def a : Nat := (\n\n  theorem b : True := trivial\n", 3),
        ("def a : Nat := ( theorem b : True := trivial\n", 1),
        ("def a : Nat := by\n  exact\n  open Nat in\ndef b := 1\n", 3),
        ("def a : Nat := (\n  /-- About b. -/\ndef b := 1\n", 2),
        ("def a : Nat := (\ntheorm b : True := trivial\n", 2),
        ("def a : Nat := begin\n  exact 1,\nend\n", 3),
        ("def a : True := by\n  trivial\n\n  lemma c : True := trivial\n", 4),
        ("def a : Nat := 1\n\n  theorm c (n : Nat) : n = n := rfl\n", 3),
        ("def a : True := by\n  trivial\n<<<<<<< HEAD\ntheorem b : True := trivial\n", 3),
        ("def a : Nat ×\n\nlemma b := 1\n", 3),
    ],
)
async def test_an_end_that_is_in_doubt_is_refused_and_shown(lean, text, line):
    path = lean.write(text)
    reply = await lean.error("lean_edit", path=path, declaration="a", proof="1")
    assert f"\n{line}: {text.splitlines()[line - 1]}\n" in reply
    assert lean.read(path) == text


HEADS = [
    "theorem t (a b : Nat) : a ≤ a + b ",
    "/-- Doc. -/\n@[simp] theorem t (a : Nat) :\n    a = a ",
]
BODIES = [
    ":= by\n  have h : a ≤ a + 1 := by\n    omega -- Easy.\n  first | exact ⟨h⟩ | (skip; omega)",
    ":= by\n  induction a with\n  | zero => simp [Nat.add_comm]\n\n  | succ n _ =>\n    · omega",
    ':= (fun (_ : String) (_ : Char) => by omega) "a -- b" \'"\'',
]
NEIGHBOURS = [
    "\n\n-- About u.\nopen Nat\n",
    "\nset_option autoImplicit false in\ntheorem u : True := trivial\n",
    '\n\n/-- Says "hi". -/\ndef s := "x"\n',
    "\n\n/- Old:\ntheorem v : False := sorry -/\n@[simp] theorem v : 1 = 1 := rfl\n",
    "\n  -- Indented.\n\n#check Nat\n",
    "\nwhere\n  go : True := trivial\n",
]


async def test_replacing_a_damaged_proof_changes_no_other_byte(lean):
    rng, tally = random.Random(4), Counter()
    for kind in KINDS * 12:
        before = f"{rng.choice(['', '', chr(0xFEFF)])}namespace N\n\n{rng.choice(HEADS)}"
        after = "".join([rng.choice(NEIGHBOURS), *rng.sample(NEIGHBOURS[:-1], 2), "end N\n"])
        parts = [before, damage(rng, rng.choice(BODIES), kind), after]
        if rng.random() < 0.3:
            parts = [part.replace("\n", "\r\n") for part in parts]
        path = lean.write(text := "".join(parts).encode(), "Lib/Damaged.lean")
        reply, refused = await lean.result("lean_edit", path=path, declaration="t", proof=PROOF)
        if refused:
            assert lean.read(path).encode() == text and "not certain where" in reply, text
        else:
            assert outcome(parts[0], parts[2], lean.read(path)) == "replaced", parts[1]
        tally[kind in ORDINARY, refused] += 1
    assert tally[True, True] <= tally[True, False] // 10 and tally[False, True]


async def test_declarations_are_found_by_full_name_and_inside_mutual(lean):
    path = lean.write("""
        theorem A.t : 1 = 1 := sorry
        mutual
        theorem B.t : 2 = 2 := sorry
        theorem B.u : 3 = 3 := rfl
        end
    """)
    assert "ambiguous" in await lean.error("lean_edit", path=path, declaration="t", proof="rfl")
    await lean("lean_edit", path=path, declaration="B.t", proof=":= rfl")
    assert await lean("lean_edit", path=path, declaration="A.t", proof="rfl") == "PASS"


async def test_a_broken_declaration_has_its_full_name(lean):
    text = "def a := 0\nnamespace A.B\nsection S\ndef a : Nat := {}\n"
    path = lean.write(text.format("(Nat.$ zero : Nat from)"))
    assert await lean("lean_edit", path=path, declaration="A.B.a", proof="1") == "PASS"
    assert lean.read(path) == text.format("1")


async def test_new_alone_creates_a_file(lean):
    assert await lean("lean_edit", path="Lib/New/Made.lean", new="def made := 1\n") == "PASS"
    assert lean.read("Lib/New/Made.lean") == "def made := 1\n"


async def test_only_the_projects_own_lean_files_can_be_written(lean):
    for path in ("Init/Core.lean", "../Outside.lean", "lean-toolchain"):
        await lean.error("lean_edit", path=path, old="lean", new="x")
    assert not (lean.root.parent / "Outside.lean").exists()


async def test_edits_at_once_all_land(lean):
    path = lean.write("".join(f"theorem t{i} : {i} = {i} := sorry\n" for i in range(8)))

    async def prove(i):
        await lean("lean_edit", path=path, declaration=f"t{i}", proof="by decide")

    async with anyio.create_task_group() as group:
        for i in range(8):
            group.start_soon(prove, i)
    assert await lean("lean_compile", path=path) == "PASS"
