"""Reuse gives what elaborating afresh gives, and that is what plain `lean` gives.

Each leak is an edit that a later command can observe.
"""

import random
from textwrap import dedent

import pytest

from lean_mcp.api.compile import compile_file
from lean_mcp.api.goals import goals_at
from lean_mcp.api.lookup import describe
from lean_mcp.api.run import run_snippet
from lean_mcp.api.try_tactics import try_tactics
from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tools.differential import afresh, compare, disagreement, library_files
from tools.edits import generated_file

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def ws(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("project", "data_dir")}
    async with Workspace.open(Settings(**folders)) as workspace:
        yield workspace


@pytest.fixture
def save(ws, request):
    name = "".join(filter(str.isalnum, request.node.name)) + ".lean"

    def write(text):
        (ws.settings.project / name).write_bytes(text.encode())
        return name

    return write


TWO = "def two := 1 + 1\n"
AND = "def pick (h : True ∧ True) : Nat := And.rec (fun _ _ => 1) h\n"
TO_ADDITIVE = """import Lean
open Lean in
elab "#copy " name:ident : command => do
  logInfo m!"{(← getConstInfo name.getId).value? (allowOpaque := true)}"
"""

RENAMED = ("theorem helper : 1 < 2 := by decide", "theorem other : 1 < 2 := by decide")
RESTATED = ("theorem helper : 1 < 2 := by decide", "theorem helper : 1 < 3 := by decide")

# name: (text before, one version, the other version, text after)
LEAKS = {
    "rfl feeds dsimp": (
        TWO + "@[simp] theorem t : two = 2 := ",
        "rfl",
        "by decide",
        "example (f : Fin two) (p : ∀ n, Fin n → Prop) : p two f := by dsimp; done",
    ),
    "print": ("theorem t : 1 ≤ 2 := ", "by decide", "Nat.le_succ 1", "#print t"),
    "print axioms": (
        "theorem t : 1 ≤ 2 := ",
        "Nat.le_succ 1",
        "sorry",
        "theorem u : 1 ≤ 2 := t\n#print axioms u",
    ),
    "guarded axioms": (
        "theorem t : 1 ≤ 2 := ",
        "Nat.le_succ 1",
        "sorry",
        "/-- info: 't' does not depend on any axioms -/\n#guard_msgs in #print axioms t",
    ),
    "eval": (
        "theorem t : 1 < 2 := ",
        "by decide",
        "sorry",
        "def f : Fin 2 := ⟨1, t⟩\n#eval f",
    ),
    "a command that reads proofs, as to_additive and simps do": (
        TO_ADDITIVE + "theorem t : 1 ≤ 2 := ",
        "by decide",
        "Nat.le_succ 1",
        "#copy t",
    ),
    "a tactic that reads proofs": (
        'import Lean\nopen Lean in\nelab "peek" : tactic => do\n'
        '  logInfo m!"{(← getConstInfo `t).value? (allowOpaque := true)}"\n'
        "theorem t : 1 ≤ 2 := ",
        "by decide",
        "Nat.le_succ 1",
        "example : True := by peek; trivial",
    ),
    "let rec": (
        "theorem t : True := ",
        "let rec go : True := trivial; go",
        "trivial",
        "example : True := t.go",
    ),
    "where": (
        "theorem t : True := ",
        "go where go : True := trivial",
        "trivial",
        "example : True := t.go",
    ),
    "matcher name": (
        "theorem t (o : Option Bool) : True := ",
        "match o with | some true => trivial | _ => trivial",
        "trivial",
        "example := @t.match_1_1\nexample := @t.match_1",
    ),
    "mutual": (
        "mutual\ntheorem t (o : Option Bool) : True := ",
        "match o with | some true => trivial | _ => trivial",
        "trivial",
        "theorem u : True := trivial\nend\n#check t.match_1_1\n#check t.match_1",
    ),
    "instance": (
        "instance t : Inhabited Nat := ",
        "⟨1⟩",
        "⟨2⟩",
        "example : (default : Nat) = 1 := rfl",
    ),
    "hole in the statement": (
        "theorem t : 1 + 1 = (_ : Nat) := ",
        "(rfl : 1 + 1 = 2)",
        "(Nat.le_refl 1 : 1 ≤ 1)",
        "#check t",
    ),
    "decide +kernel": (
        AND + "theorem t : True ∧ True := ",
        "⟨trivial, trivial⟩",
        "sorry",
        "example : True := by\n  have : pick t = 1 := by decide +kernel\n  trivial",
    ),
    "+kernel behind a macro": (
        AND + 'macro "crunch" : tactic => `(tactic| decide +kernel)\ntheorem t : True ∧ True := ',
        "⟨trivial, trivial⟩",
        "sorry",
        "example : True := by\n  have : pick t = 1 := by crunch\n  trivial",
    ),
    "a universe only in the proof": (
        "universe u\ntheorem t : True := ",
        "trivial",
        "(fun _ : PUnit.{u} => trivial) ⟨⟩",
        "theorem v : True := t\n#check t",
    ),
    "a message with a line number": (
        "theorem t : True := ",
        "trivial",
        "\n\n  trivial",
        "def a : Nat := sorry\ndef b : Nat := sorry\nexample : a = b := by unfold a b; rfl\n"
        "set_option pp.sorrySource true in\ntheorem u : False := sorry",
    ),
    "a proof that swallows the next command": (
        "theorem t : True := ",
        "by trivial",
        "by trivial /-",
        "theorem u : False := by simp\n-- -/\nexample : True := t",
    ),
    "a proof that takes the next command for a tactic": (
        "theorem t : True := ",
        "by trivial",
        "by",
        "open Nat in\ntheorem u : 1 = succ 0 := rfl",
    ),
    "an option that looks into proofs": (
        "set_option backward.dsimp.useDefEqAttr false\n" + TWO + "@[simp] theorem t : two = 2 := ",
        "by exact Eq.refl two",
        "by decide",
        "example (f : Fin two) (p : ∀ n, Fin n → Prop) : p two f := by dsimp; done",
    ),
    "shadowing": (
        "theorem one : 1 = 1 := rfl\nnamespace N\n",
        "",
        "theorem one : True := trivial",
        "example : 1 = 1 := one",
    ),
    "dot notation": (
        "",
        "",
        "theorem Eq.flipped {a b : Nat} (h : a = b) : b = a := by omega",
        "example (a b : Nat) (h : a = b) : b = a := h.flipped",
    ),
    "auto-bound implicit": (
        "",
        "",
        "theorem n : True := trivial",
        "theorem u : n + 1 > 0 := Nat.succ_pos _",
    ),
    "a new namespace": ("", "", "theorem Fresh.a : True := trivial", "open Fresh"),
    "exact?": (
        "opaque p : Prop\n",
        "",
        "theorem given : p := sorry",
        "example : p := by exact?",
    ),
    "grind +suggestions": (
        "import Lean\nopaque p : Nat → Prop\n",
        "",
        "theorem given : p 1 := sorry",
        "example : p 1 := by grind +suggestions",
    ),
    "names printed by simp?": (
        "@[simp] theorem mine (n : Nat) : n % n + n = n := by simp\nnamespace N\n",
        "",
        "theorem mine : True := trivial",
        "example (n : Nat) : n % n + n = n := by simp? [-Nat.mod_self]",
    ),
    "names printed in an error": (
        "opaque p : Prop\ndef q := p\nnamespace N\n",
        "",
        "theorem p : True := trivial",
        "example : q := by unfold q; done",
    ),
    "a clash with a generated name": (
        "structure S where\n",
        "",
        "theorem instInhabitedS : True := trivial",
        "instance : Inhabited S := ⟨{}⟩\n#synth Inhabited S",
    ),
    "a clash with a generated lemma": (
        "structure S where n : Nat\n",
        "",
        "theorem S.ext_iff : True := trivial",
        "attribute [ext] S\nexample (a b : S) : a = b ↔ a.n = b.n := by simp [S.ext_iff]",
    ),
    "a matcher in the statement": (
        "",
        "",
        "theorem t (o : Option Bool) : (match o with | some true => 1 | _ => 2) > 0 := sorry",
        "def f (o : Option Bool) := match o with | some true => 1 | _ => 2\n#check f.match_1",
    ),
    "a simp lemma": (
        "opaque p : Prop\n",
        "",
        "@[simp] theorem given : p := sorry",
        "example : p := by simp",
    ),
    "a name that a macro makes": (
        'macro "finish" : tactic => `(tactic| exact $(Lean.mkIdent `helper))\n',
        *RESTATED,
        "theorem u : 1 < 2 := by finish",
    ),
    "a name that a macro computes": (
        'macro "by_lemma" n:ident : tactic =>\n'
        '  `(tactic| exact $(Lean.mkIdent (n.getId.appendAfter "per")))\n',
        *RESTATED,
        "theorem u : 1 < 2 := by by_lemma hel",
    ),
    "a macro rule that was taken back": (
        "set_option hygiene false in\nmacro_rules | `(tactic| trivial) => `(tactic| exact helper)\n"
        "opaque p : Prop\n",
        "",
        "theorem helper : p := sorry",
        "theorem u : p := by trivial",
    ),
    "a macro inside a macro": (
        'set_option hygiene false\nmacro "inner" : tactic => `(tactic| exact helper)\n'
        'macro "outer" : tactic => `(tactic| first | inner | skip)\n',
        *RENAMED,
        "theorem u : 1 < 2 := by outer",
    ),
    "a notation": (
        'set_option hygiene false in\nnotation "obvious" => helper\n',
        *RENAMED,
        "theorem u : 1 < 2 := obvious",
    ),
    "an auto-param of a field": (
        "structure S where\n  h : 1 < 2 := by exact helper\n",
        *RESTATED,
        "def s : S := {}",
    ),
    "an auto-param that may fail": (
        "def g (_ : 1 < 2 := by first | exact helper | skip) := 1\n",
        *RENAMED,
        "example := g",
    ),
    "a let rec behind a macro": (
        'set_option hygiene false in\nmacro "loop" : term => `(let rec go : True := trivial; go)\n'
        "theorem t : True := ",
        "loop",
        "trivial",
        "example : True := t.go",
    ),
    "attribute in": (
        "opaque p : Prop\naxiom given : p\n",
        "",
        "attribute [simp] given in\nexample : p := by simp",
        "example : p := by simp",
    ),
    "attribute in, before a theorem": (
        "opaque p : Prop\naxiom given : p\n",
        "",
        "attribute [simp] given in\ntheorem t : p := by simp",
        "example : p := by simp",
    ),
    "export in": (
        "def N.foo := 1\n",
        "",
        "export N (foo) in\nexample := foo",
        "example : Nat := foo",
    ),
    "a variable that is read again": (
        "def f := 1\ndef A.k := 2\nopen A\nvariable (n : Nat) (h : n = f)\n",
        "theorem A.j : True := by trivial",
        "theorem A.f : True := by trivial",
        "include h\ntheorem u : n = 1 := h",
    ),
    "the number on a generated name": (
        "structure T where\n",
        "",
        "theorem instInhabitedT : True := by trivial",
        "instance : Inhabited T := ⟨{}⟩\nexample := instInhabitedT_1",
    ),
    "exact?%": (
        "opaque p : Prop\n",
        "",
        "theorem given : p := sorry",
        "example : p := exact?%",
    ),
    "a search behind a macro": (
        'opaque p : Prop\nmacro "find" : tactic => `(tactic| exact?)\n',
        "",
        "theorem given : p := sorry",
        "example : p := by find",
    ),
    "deprecated": (
        "",
        "",
        "theorem new : True := by trivial",
        '@[deprecated new (since := "")] theorem old : True := by trivial\nexample : True := old',
    ),
    "a simproc that looks for a theorem": (
        "import Lean\nopaque p : Prop\nopen Lean Meta in\nsimproc byGiven (p) := fun _ => do\n"
        "  unless (← getEnv).contains `given do return .continue\n"
        "  return .done { expr := mkConst ``True, proof? := ← mkEqTrue (mkConst `given) }\n",
        "",
        "theorem given : p := sorry",
        "example : p := by simp",
    ),
    "a new rule for a known command": (
        "import Lean\nopen Lean Elab Command in\nelab_rules : command | `(#check $_) => do\n"
        '  logInfo m!"{← collectAxioms `t}"\ntheorem t : True := ',
        "by trivial",
        "sorry",
        "#check 1",
    ),
    "a lemma that an attribute looks for": (
        "structure S where n : Nat\n",
        "",
        "theorem S.same_iff : True := by trivial",
        "@[ext] theorem S.same (a b : S) (k : Nat) (h : a.n + k = b.n + k) : a = b := by\n"
        "  cases a; cases b; simp_all",
    ),
    "a macro that replaces a known command": (
        "macro_rules | `(#check $x:ident) => `(attribute [simp] $x)\n"
        "opaque p : Prop\naxiom given : p\n",
        "",
        "#check given",
        "example : p := by simp",
    ),
    "a let rec with an internal name": (
        "theorem t : True := ",
        "let rec omega_1 : True := trivial; omega_1",
        "trivial",
        "example : True := t.omega_1",
    ),
    "a quoted name": (
        "opaque «my p» : Prop\ndef q := «my p»\nnamespace N\n",
        "",
        "theorem «my p» : True := by trivial",
        "example : q := by unfold q; done",
    ),
    "the same bytes in another column": (
        "def z := 0\n",
        *(
            f"{margin}def n : Nat := Id.run do if false then pure ()\n"
            f"{' ' * 39}return 2\n{' ' * 30}return 3"
            for margin in (" ", "")
        ),
        "example : n = 2 := rfl",
    ),
    "a term that holds its line": (
        "theorem t : True := ",
        "by trivial",
        "\n  by trivial",
        'def f : Nat := panic! "no"\nexample : f = 1 := by unfold f; done',
    ),
}


@pytest.mark.parametrize("leak", LEAKS)
async def test_a_leak_is_closed_in_both_directions(ws, save, leak):
    before, one, other, after = LEAKS[leak]
    # Commands in between, so that the observer lies in the part that could be kept.
    filler = "" if "next command" in leak or leak == "mutual" else "example : 2 = 2 := rfl\n" * 3
    first, second = (f"{before}{middle}\n{filler}{after}\n" for middle in (one, other))
    reports = [await compile_file(ws, save(first))]
    for text in (second, first):
        assert await disagreement(ws, save(text), afresh) is None
        reports.append(await compile_file(ws, save(text)))
    assert reports[1].diagnostics != reports[2].diagnostics, "the edit must make a difference"


def chain(count=30):
    return "def f (n : Nat) := n + 0\n\n" + "".join(
        f"theorem t{i} (n : Nat) : f n = n := by\n  {f'exact t{i - 1} n' if i else 'rfl'}\n\n"
        for i in range(count)
    )


LEMMA = "theorem extra (n : Nat) : n = f n := by\n  rfl\n\n"


@pytest.mark.parametrize(
    ("old", "new", "most"),
    [
        ("exact t9 n", "skip\n  simp [f]", 1),
        ("exact t9 n", "exact nothing", 1),
        ("exact t9 n", "simp [", 2),
        ("theorem t10 ", LEMMA + "theorem t10 ", 1),
        ("theorem t10 ", "example : True := trivial\n\ntheorem t10 ", 1),
        ("theorem t10 ", "-- A comment.\ntheorem t10 ", 1),
        ("exact t28 n\n", "exact t28 n\n\n" + LEMMA, 1),
    ],
)
async def test_only_what_changed_runs_again(ws, save, old, new, most):
    assert (await compile_file(ws, save(chain()))).elaborated == 31
    for text in (chain().replace(old, new), chain()):
        assert (await compile_file(ws, save(text))).elaborated <= most
        assert await disagreement(ws, save(text), afresh) is None


@pytest.mark.parametrize(
    ("later", "runs"),
    [
        ("theorem v : pick u = pick u := rfl", 4),
        ("def one := pick u", 4),
        ("def carried : { _n : Nat // True ∧ True } := ⟨1, u⟩", 1),
    ],
)
async def test_data_that_could_evaluate_the_proof_ends_reuse(ws, save, later, runs):
    text = f"{AND}theorem t : True ∧ True := sorry\ntheorem u : True ∧ True := t\n{later}\n#check u"
    await compile_file(ws, save(text))
    report = await compile_file(ws, save(text.replace("sorry", "by simp")))
    assert report.elaborated == runs


async def test_a_variable_that_has_moved_is_not_linted_as_part_of_a_theorem(ws, save):
    rest = (
        "  trivial\nvariable (a b : Nat)\ntheorem u (x : Nat) : [x,x,x,x,x,x,x,x,x,x] ≠ [] := by "
    )
    await compile_file(ws, save("theorem t : True := by\n" + "  skip\n" * 6 + rest + "simp"))
    await compile_file(ws, save(f"theorem t : True := by\n{rest}simp"))
    assert await disagreement(ws, save(f"theorem t : True := by\n{rest}nofun")) is None


async def test_two_distant_proofs_change_at_once(ws, save):
    await compile_file(ws, save(chain()))
    report = await compile_file(ws, save(chain().replace("t3 n", "t2 n").replace("t25 n", "t1 n")))
    assert (report.status, report.elaborated) == ("PASS", 2)


async def test_a_command_that_moves_a_line_but_not_a_byte(ws, save):
    text = "theorem a : True :=\n trivial\ntheorem b (x) : True := by\n  skip\n  done\n"
    await compile_file(ws, save(text))
    assert await disagreement(ws, save(text.replace("\n t", "  t").replace("done", "simp"))) is None


async def test_an_edit_at_the_end_of_a_proof_keeps_its_earlier_tactics(ws, save):
    text = dedent("""
        import Lean
        elab "stamp" : tactic => do Lean.logInfo m!"{← IO.monoNanosNow}"
        theorem t : 1 < 2 := by
          stamp
          skip
          sorry
    """)
    first = await compile_file(ws, save(text))
    second = await compile_file(ws, save(text.replace("sorry", "decide")))
    assert second.status == "PASS"
    assert [n.text for n in second.diagnostics] == [
        n.text for n in first.diagnostics if n.severity == "info"
    ]


# Tactics are recorded only in a command of some length.
LONG = "/-- " + "A long proof. " * 20 + "-/\n"
STAMP = 'import Lean\nelab "stamp" : tactic => do Lean.logInfo m!"{← IO.monoNanosNow}"\n'
# Lean's own incrementality reaches none of these `stamp`s. LAST stands for a goal `0 + _ = _`.
NESTED = {
    "equations": ": ∀ n : Nat, 0 + n = n\n  | 0 => by stamp; rfl\n"
    "  | n + 1 => by have := t n; stamp; LAST",
    "match": "(n : Nat) : 0 + n = n := by\n  match n with\n  | 0 => stamp; rfl\n"
    "  | n + 1 => stamp; LAST",
    "term": "(n : Nat) : n ≤ n ∧ 0 + n = n := ⟨by stamp; omega, by stamp; LAST⟩",
    "calc": "(n : Nat) : 0 + (0 + n) = n := by\n  calc _ = 0 + n := by stamp; omega\n"
    "    _ = n := by stamp; LAST",
    "combinators": "(n : Nat) : 0 + n = n := by\n  first | fail | all_goals (stamp; LAST) <;> done",
    "after an error": "(n : Nat) : 0 + n = n := by\n  have : False := by stamp\n"
    "  cases n with\n  | zero => stamp; rfl\n  | succ n => stamp; LAST",
}


@pytest.mark.parametrize("shape", NESTED)
async def test_tactics_before_an_edit_are_kept_under_any_construct(ws, save, shape):
    text = f"{STAMP}{LONG}theorem t {NESTED[shape]}\n"
    stamps = []
    for last in ("sorry", "exact nothing", "omega"):
        report = await compile_file(ws, save(text.replace("LAST", last)))
        stamps.append([n.text for n in report.diagnostics if n.severity == "info"])
    assert stamps[0] == stamps[1] == stamps[2] != []

    text = text.removeprefix(STAMP).replace("stamp", "trace_state")
    for last in ("sorry", "exact nothing", "skip\n", "omega"):
        assert await disagreement(ws, save(text.replace("LAST", last)), afresh) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("by skip; rfl", "by skip; exact   rfl"),
        ("| 1 =>", "| 2 =>"),
        ("by skip; rfl", "by\n    skip; rfl"),
    ],
)
async def test_a_kept_tactic_brings_back_nothing_from_after_the_edit(ws, save, old, new):
    text = LONG + dedent("""\
        theorem t : ∀ n : Nat, 0 + n = n
          | 0 => by skip; rfl
          | 1 => by exact (fun _ => rfl) _
          | n + 2 => t (n + 2)
        termination_by n => n
    """)
    await compile_file(ws, save(text))
    assert await disagreement(ws, save(text.replace(old, new)), afresh) is None


@pytest.mark.parametrize(
    "text",
    [
        "theorem t : 1 < 2 := by exact aux 1\nwhere aux n (h : n < 2 := by LAST) : n < 2 := h",
        "structure S where\n  a : Fin 2 := ⟨1, by omega⟩\n  h : 1 < 2 := by LAST\ndef s : S := {}",
    ],
    ids=["parameter", "field"],
)
async def test_a_kept_tactic_does_not_bring_back_a_later_auto_param(ws, save, text):
    assert (await compile_file(ws, save(LONG + text.replace("LAST", "omega")))).status == "PASS"
    assert (await compile_file(ws, save(LONG + text.replace("LAST", "done")))).status == "FAIL"


RECURSIVE = LONG + dedent("""\
    theorem t (n k : Nat) : 0 + n = n := by
      by_cases h : n < 2
      · cases n with
        | zero => rfl
        | succ m => have := t m (k + 1); omega
      · have below : n - 2 < n := by omega
        have := t (n - 2) (k + 2)
        omega
    termination_by n
""")
ILL_TYPED = """import Lean
elab "ill_typed" : term <= type => Lean.Meta.mkExpectedTypeHint (.const ``trivial []) type
"""
WRONG = RECURSIVE.replace("    omega\n", "    exact h\n")


@pytest.mark.parametrize(
    ("first", "second", "skipped"),
    [
        (RECURSIVE, WRONG, True),
        (RECURSIVE, RECURSIVE.replace("    omega\n", "    decide\n"), True),
        (RECURSIVE, RECURSIVE.replace("    omega\n", "    sorry\n"), False),
        (RECURSIVE, WRONG.replace("t m (", "t (m + 1) ("), False),
        (RECURSIVE, WRONG.replace("_by n", "_by k"), False),
        (RECURSIVE, WRONG.replace("; omega", "; exact ill_typed"), False),
        (RECURSIVE.replace("_by n", "_by k"), WRONG.replace("_by n", "_by k"), False),
        (*(text + "decreasing_by\n  · omega\n  · omega\n" for text in (RECURSIVE, WRONG)), False),
    ],
    ids=["wrong", "stuck", "sorry", "call", "measure", "kernel", "looping", "fewer goals"],
)
async def test_a_failed_proof_skips_only_a_silent_termination_check(
    ws, save, first, second, skipped
):
    head = ILL_TYPED if "ill_typed" in second else ""
    await compile_file(ws, save(head + first))
    assert await disagreement(ws, save(head + second), afresh) is None
    # A command that reads the proof makes the theorem run again, if it was cut short.
    path = save(f"{head}{second}\n#check 1\n#check 2\n#check 3\n")
    await compile_file(ws, path)
    path = save(f"{head}{second}\n#check 1\n#check 2\n#check 3\n#print t\n")
    assert ((await compile_file(ws, path)).elaborated > 3) == skipped
    assert await disagreement(ws, path, afresh) is None


async def test_goals_and_tries_after_a_skipped_termination_check(ws, save):
    text = RECURSIVE + "decreasing_by all_goals omega\n"
    await compile_file(ws, save(text))
    path = save(text.replace("| zero => rfl", "| zero => exact h"))
    assert await disagreement(ws, path, afresh) is None
    assert (await goals_at(ws, path, 5)).before
    trial = await try_tactics(ws, ["exact h", "rfl"], path=path, line=5, column=15)
    assert [attempt.outcome for attempt in trial.attempts] == ["failed", "solved"]
    assert len((await goals_at(ws, path, 11, 15)).before) == 2


async def test_tools_see_the_current_text_after_reused_edits(ws, save):
    await compile_file(ws, save(chain()))
    text = chain().replace("theorem t5 ", LEMMA + "theorem t5 ")
    await compile_file(ws, save(text))
    text = text.replace("exact t9 n", "skip\n  sorry")
    path = save(text)
    assert (await compile_file(ws, path)).elaborated == 1
    line = text.split("\n").index("  exact t19 n") + 1

    assert (await goals_at(ws, path, line)).before == ["n : Nat\n⊢ f n = n"]
    [last] = await describe(ws, "t29", path=path, show="axioms")
    assert last.axioms == {"sorryAx": "t10"}
    assert last.line == text.split("\n").index("  exact t28 n")
    [cited] = await describe(ws, path=path, line=line, column=9, show="source")
    assert cited.source == "theorem t19 (n : Nat) : f n = n := by\n  exact t18 n"
    trial = await try_tactics(ws, ["exact t19 n", "exact (extra n).symm"], path=path, line=line)
    assert [attempt.outcome for attempt in trial.attempts] == ["progress", "solved"]
    snippet = await run_snippet(ws, "#check extra\n#print axioms t29", path=path)
    assert [note.text for note in snippet.diagnostics] == [
        "extra (n : Nat) : n = f n",
        "'t29' depends on axioms: [sorryAx]",
    ]


async def test_goals_survive_many_edits(ws, save):
    text = chain(40)
    for i in range(30):
        text = text.replace(f"exact t{i} n", f"skip; exact t{i} n")
        path = save(text)
        assert (await compile_file(ws, path)).status == "PASS"
    assert (await goals_at(ws, path, 10)).before == ["n : Nat\n⊢ f n = n"]


async def test_a_time_out_keeps_what_had_finished(ws, save):
    slow = "theorem slow : True := by\n  skip\n  repeat sleep 20\n"
    await compile_file(ws, save("example : True := trivial"))
    report = await compile_file(ws, save(chain() + slow), timeout=2)
    assert report.status == "TIMEOUT"
    assert "in slow, line 95: repeat sleep 20" in report.stopped
    report = await compile_file(ws, save(chain() + slow.replace("repeat sleep 20", "trivial")))
    assert (report.status, report.elaborated) == ("PASS", 1)


async def test_a_time_out_in_an_edited_proof_keeps_what_follows(ws, save):
    await compile_file(ws, save(chain()))
    stuck = chain().replace("exact t9 n", "repeat sleep 20")
    assert (await compile_file(ws, save(stuck), timeout=0.5)).status == "TIMEOUT"
    report = await compile_file(ws, save(chain().replace("exact t9 n", "rfl")))
    assert (report.status, report.elaborated) == ("PASS", 1)


READ = '(← IO.FS.readFile "data.txt")'
FILE_READERS = {
    "include_str": 'example : (include_str "data.txt") = "a" := by decide',
    "a macro": 'macro "data" : term => `(include_str "data.txt")\n'
    'example : data = "a" := by decide',
    "an elaborator": f'import Lean\nelab "data" : term => return Lean.mkStrLit {READ}\n'
    'theorem t : data = "a" := by decide',
    "a tactic": f'import Lean\ndef isA : IO Bool := return {READ} == "a"\n'
    'elab "probe" : tactic => do unless ← isA do failure\ntheorem t : True := by probe; trivial',
    "#eval": f'def test : IO Unit := do unless {READ} == "a" do throw (.userError "b")\n#eval test',
    "an instance": "class C where run : IO Unit\n"
    f'instance : C := ⟨do unless {READ} == "a" do throw (.userError "b")⟩\n#eval C.run',
    "inlined": "@[macro_inline] def test : IO Unit := do\n"
    f'  unless {READ} == "a" do throw (.userError "b")\n#eval test',
    "run_tac": f'import Lean\nexample : True := by\n  run_tac unless {READ} == "a" do failure\n'
    "  trivial",
}


@pytest.mark.parametrize("reader", FILE_READERS)
async def test_a_file_that_a_command_reads_is_read_again(ws, save, reader):
    path = save(FILE_READERS[reader] + "\nexample : True := trivial\n")
    for content, status in (("a", "PASS"), ("b", "FAIL"), ("a", "PASS")):
        (ws.settings.project / "data.txt").write_text(content)
        assert (await compile_file(ws, path)).status == status


async def test_plain_macros_and_elaborators_leave_reuse_on(ws, save):
    text = dedent("""
        import Lean
        macro "finish" : tactic => `(tactic| first | rfl | omega)
        macro_rules | `(tactic| trivial) => `(tactic| finish)
        notation "⟦" n "⟧" => n + 0
        open Lean.Elab.Tactic in elab "same" : tactic => do (← getMainGoal).refl
        def g (n : Nat) (_ : n = n := by finish) := n
        #eval 1
        theorem t : 1 < 2 := by decide
        theorem a : ⟦1⟧ = 1 := by finish
        theorem b : g 1 = 1 := by same
    """)
    assert (await compile_file(ws, save(text))).status == "PASS"
    assert (await compile_file(ws, save(text))).elaborated == 0
    text = text.replace("by decide", "by\n  omega")
    assert (await compile_file(ws, save(text))).elaborated == 1
    text = text.replace("theorem t ", "theorem extra : True := by trivial\ntheorem t ")
    assert (await compile_file(ws, save(text))).elaborated == 1


async def test_random_edits_to_a_generated_file(ws):
    rng = random.Random(3)
    assert await compare(ws, rng, text := generated_file(rng, 24), edits=12, oracle=afresh) == []
    assert await compare(ws, rng, text, edits=0) == []


async def test_random_edits_to_a_library_file(ws):
    rng = random.Random(4)
    shortest = sorted(await library_files(ws), key=len)[:10]
    assert await compare(ws, rng, rng.choice(shortest), edits=10) == []
