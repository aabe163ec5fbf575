"""Random edits of the kinds that an agent makes, and files to make them on.

These work on lines and guess at structure. A wrong guess gives a broken file, which is as good a
test as any.
"""

import random
import re
from collections.abc import Callable

_START = re.compile(
    r"^(?<! in\n)(?=@\[|/--|.* in\n|(?:protected |private )?"
    r"(?:theorem|lemma|def|example|instance|structure|macro|macro_rules|notation|variable) )",
    re.M,
)
_THEOREM = re.compile(r"\b(?:theorem|lemma) ([\w.'?!]+)")
_PROOFS = (
    *("sorry", "by sorry", "by\n  simp", "by omega", "rfl", "by\n  rfl", "by\n  exact nothing"),
    *("by\n  skip\n  skip\n  sorry", "by\n  simp [", "by", "by decide", "by\n  simp_all\n  done"),
    "by\n  let rec go : True := trivial\n  sorry",
    "by\n  have : ∀ n : Nat, n = n := fun n => match n with | 0 => rfl | _ + 1 => rfl\n  sorry",
)

# Commands that depend on one another without saying so. `#` stands for a number.
_SCENES = (
    (
        'macro "finish#" : tactic => `(tactic| exact $(Lean.mkIdent `helper#))',
        "theorem helper# : 1 < 2 := by decide",
        "theorem user# : 1 < 2 := by finish#",
    ),
    (
        'macro "via#" n:ident : tactic =>\n'
        '  `(tactic| first | exact $(Lean.mkIdent (n.getId.appendAfter "_le")) | skip)',
        "theorem bound#_le : 1 ≤ 2 := by decide",
        "example : 1 ≤ 2 := by via# bound#",
    ),
    (
        "set_option hygiene false in\nmacro_rules | `(tactic| trivial) => `(tactic| exact rule#)",
        "theorem rule# : ∀ n, f0 n ≤ n := by intro n; exact Nat.le_refl n",
        "theorem user# : ∀ n, f0 n ≤ n := by trivial",
    ),
    (
        'set_option hygiene false in\nnotation "fact#" => known#',
        "theorem known# : 1 < 2 := by decide",
        "theorem user# : 1 < 2 := fact#",
    ),
    (
        "structure S# where\n  h : 1 < 2 := by exact field#",
        "theorem field# : 1 < 2 := by decide",
        "def s# : S# := {}",
    ),
    (
        "def g# (_ : 1 < 2 := by exact argument#) := 1",
        "theorem argument# : 1 < 2 := by decide",
        "theorem user# : g# = 1 := by rfl",
    ),
    (
        "def q# := 2\naxiom q#_eq : q# = 2",
        "attribute [simp] q#_eq in\nexample : q# = 2 := by simp",
        "theorem user# : q# = 2 := by simp",
    ),
    ("def E#.foo# := 1", "export E# (foo#) in\nexample := foo#", "example : Nat := foo#"),
    (
        "def v# := 1\ndef A#.k := 2\nopen A#",
        "variable (n# : Nat) (h# : n# = v#)",
        "theorem A#.j : True := by trivial",
        "include h# in\ntheorem user# : n# = 1 := h#",
    ),
    (
        "structure T# where",
        "theorem instInhabitedT# : True := by trivial",
        "instance : Inhabited T# := ⟨{}⟩",
        "example := instInhabitedT#_1",
    ),
    (
        "theorem new# : True := by trivial",
        '@[deprecated new# (since := "")] theorem old# : True := by trivial',
        "example : True := old#",
    ),
)
_PREFIXES = (
    *("open Nat in", "set_option autoImplicit false in", "variable (z : Nat) in"),
    *("attribute [simp] f0 in", "attribute [local simp] t0 in", "export Nat (le_refl) in"),
)


def generated_file(rng: random.Random, blocks: int) -> str:
    """Definitions and theorems that use one another, with some commands that look at proofs."""
    parts = ["def f0 (n : Nat) := n + 0\n\ntheorem t0 (n : Nat) : f0 n = n := by\n  rfl\n"]
    defs, theorems = [0], [0]
    for i in range(1, blocks):
        f, t = rng.choice(defs), rng.choice(theorems)
        kind = rng.random()
        if kind < 0.15:
            parts.append(f"def f{i} (n : Nat) := f{f} n + {i % 3}\n")
            defs.append(i)
        elif kind < 0.55:
            proof = rng.choice([f"exact t{t} n", "simp [f0]", f"rw [t{t}]", "rfl"])
            mark = rng.choice(["", "", "", "@[simp] ", "private ", "/-- A fact. -/\n"])
            parts.append(f"{mark}theorem t{i} (n : Nat) : f0 n = n := by\n  {proof}\n")
            theorems.append(i)
        elif kind < 0.85:
            parts.append(
                rng.choice(
                    [
                        f"theorem u{i} (a b : Nat) (h : a < b) : a ≤ b + {i} := by\n  omega\n",
                        f"theorem u{i} (n : Nat) : f{f} n = f{f} n ∧ True := by\n"
                        "  constructor\n  · rfl\n  · trivial\n",
                        "example (n : Nat) : f0 n = n := by\n  dsimp\n",
                        f"namespace N\ntheorem u{i} : f0 2 = 2 := t{t} 2\nend N\n",
                        f"theorem u{i} (n : Nat) : f0 n ≤ n := by\n  sorry\n",
                    ]
                )
            )
        else:
            parts.append(
                rng.choice(
                    [
                        f"#check t{t}\n",
                        f"#print axioms t{t}\n",
                        f"def p{i} : {{ n // f0 n = n }} := ⟨1, t{t} 1⟩\n#eval p{i}.val\n",
                        f'local notation "⟦{i}⟧" => f{f} {i}\n',
                        "example (n : Nat) : f0 n + 0 = n := by\n  simp?\n",
                        f"-- A comment about 𝓤 and t{t}.\n",
                    ]
                )
            )
    for number, scene in enumerate(rng.sample(_SCENES, max(2, blocks // 4))):
        places = sorted(rng.randint(1, len(parts)) for _ in scene)
        for place, command in reversed([*zip(places, scene, strict=True)]):
            parts.insert(place, command.replace("#", f"x{number}") + "\n")
    return "\n".join(parts)


def _reprove(rng: random.Random, block: str) -> str:
    head, found, _ = block.partition(":=")
    return f"{head}:= {rng.choice(_PROOFS)}\n\n" if found else block


def _pad_proof(rng: random.Random, block: str) -> str:
    return block.replace(":= by\n", ":= by\n" + rng.choice(["  skip\n", "  -- why\n", "\n"]), 1)


def _rename(rng: random.Random, block: str) -> str:
    return _THEOREM.sub(lambda m: f"{m[0]}_{rng.randrange(9)}", block, count=1)


def _restate(rng: random.Random, block: str) -> str:
    old, new = rng.choice([(" = ", " ≠ "), (" : ", " (extra : True) : "), (" + ", " * ")])
    return block.replace(old, new, 1)


def _attribute(rng: random.Random, block: str) -> str:
    if "@[simp] " in block:
        return block.replace("@[simp] ", "", 1)
    return block.replace("theorem ", rng.choice(["@[simp] ", "private "]) + "theorem ", 1)


def _prefix(rng: random.Random, block: str) -> str:
    _, found, rest = block.partition(" in\n")
    return rest if found else f"{rng.choice(_PREFIXES)}\n{block}"


def _typo(rng: random.Random, block: str) -> str:
    at = rng.randrange(len(block) + 1)
    return block[:at] + rng.choice(["", "", "(", " ", "\n", "x", "--"]) + block[at + 1 :]


_CHANGES: list[Callable[[random.Random, str], str]] = [
    *[_reprove] * 4,
    *[_pad_proof] * 3,
    *[_rename, _restate] * 2,
    *[_attribute, _prefix, _typo],
]


def edited(rng: random.Random, text: str) -> str:
    """The text after one edit below its header."""
    header, *blocks = _START.split(text)
    if not blocks:
        return text + "\ntheorem first : True := trivial\n"
    i = rng.randrange(len(blocks))
    kind = rng.random()
    if kind < 0.55:
        blocks[i] = rng.choice(_CHANGES)(rng, blocks[i])
    elif kind < 0.65:
        # In the same namespace, a name from a `variable` line or from anywhere.
        lines = re.findall(r"^variable .*", text, re.M) if rng.random() < 0.5 else []
        word = rng.choice(re.findall(r"\b[a-z]\w*", " ".join(lines) or text) or ["x"])
        blocks[i] = re.sub(r"\b(theorem (?:\w+\.)*)[\w'?!]+", rf"\g<1>{word}", blocks[i], count=1)
    elif kind < 0.8:
        # A new name, or one that is used nearby and may now mean something else.
        words = re.findall(r"\b[a-z]\w*\b", "".join(blocks[max(0, i - 3) : i + 6])) or ["x"]
        spaces = re.findall(r"^open (\w+)$", text, re.M) or ["N"]
        word = rng.choice(words)
        names = [word, f"{rng.choice(spaces)}.{word}", "N.t0", "M.a"]
        name = rng.choice([f"fresh{rng.randrange(999)}"] * 3 + names)
        proof = rng.choice(["by\n  exact Nat.le_refl _", "sorry", "by\n  simp"])
        blocks.insert(i, f"theorem {name} (n : Nat) : n ≤ n := {proof}\n\n")
    elif kind < 0.83:
        blocks.insert(i, rng.choice(["variable (n : Nat)\n\n", "variable {h : t0 0 = t0 0}\n\n"]))
    elif kind < 0.95:
        del blocks[i]
    else:
        blocks.insert(rng.randrange(len(blocks)), blocks.pop(i))
    return header + "".join(blocks)
