"""Generates a project of small modules, and random edits across its files.

Every function `f…` is the identity, and nearly every theorem says so, so any of them proves any
other. Most edits therefore leave the project building. What they change is still seen, because
proofs hold probes: tactics that print a message if a claim about the imports fails, and go on.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from tools.differential_project.modules import Command, Module, Modules, below

# Each word is a module and its imports: a chain, a diamond, and siblings that meet at the top.
_SHAPES = (
    "A BA CB DB ECD FE",
    "A BA CA DB EC FDE",
    "A BA CB DA ED FCE GA HFG",
    "A BA CB DC EB FA GDEF",
)
_PAIR = ": True ∧ True"
_BASE = (
    Command("class N.Size (α : Type) where size : Nat"),
    Command('macro "finish" : tactic => `(tactic| rfl)'),
    Command("instance : N.Size Nat := ⟨0⟩"),
    Command(_PAIR, "theorem", "pair", "by\n  constructor <;> trivial"),
    # The kernel has to unfold the proof of `pair` to compute this.
    Command("noncomputable def fromPair : Nat := And.rec (fun _ _ => 0) pair"),
)
_QUIET = "set_option warn.sorry false in\n"
_BROKEN = ("by\n  exact nothing", "by\n  skip", "by\n  simp [", "by\n  intro x\n  rfl", "(0 : Nat)")


class Edit:
    """One random edit of one module. Each kind gives the new module, or None if it cannot apply."""

    def __init__(self, rng: random.Random, modules: Modules, name: str, number: int) -> None:
        self.rng, self.modules, self.name, self.number = rng, modules, name, number
        self.module = modules[name]
        self.commands = self.module.commands
        first = 0 if self.module.imports else len(_BASE)
        self.at = rng.randint(min(first + 1, len(self.commands)), len(self.commands))
        """Where a new command goes."""

    def _pick(self, kind: str) -> Command | None:
        """One of the module's own. What replaces it may use only what precedes it."""
        places = [at for at, command in enumerate(self.commands) if command.kind == kind]
        if not places:
            return None
        self.at = self.rng.choice(places)
        return self.commands[self.at]

    def _insert(self, *new: Command) -> Module:
        commands = (*self.commands[: self.at], *new, *self.commands[self.at :])
        return replace(self.module, commands=commands)

    def _replace(self, *new: Command) -> Module:
        commands = (*self.commands[: self.at], *new, *self.commands[self.at + 1 :])
        return replace(self.module, commands=commands)

    def _visible(self, kind: str) -> list[Command]:
        """The newest come last."""
        imports = below(self.modules, self.name, public=True)
        found = [c for m in imports for c in self.modules[m].commands if c.visibility != "private"]
        found += self.commands[: self.at]
        found = [c for c in found if c.kind == kind and c.head != _PAIR]
        return sorted(found, key=lambda c: int("".join(filter(str.isdigit, c.name))))

    def _function(self) -> str:
        return self.rng.choice([c.name for c in self._visible("def")] or ["id"])

    def _theorem(self) -> str:
        names = [c.name for c in self._visible("theorem")] or ["Eq.refl"]
        return self.rng.choice(names[-2:] if self.rng.random() < 0.5 else names)

    def _any_theorem(self) -> str:
        """Of any module, in scope or not, or one that a later edit may add."""
        names = [c.name for m in self.modules.values() for c in m.commands if c.kind == "theorem"]
        later = [f"t{self.number + ahead}" for ahead in range(1, 4)]
        return self.rng.choice(names + later).removeprefix("N.")

    def _probe(self) -> str:
        f = self._function()
        claim = self.rng.choice(
            [
                f"∀ k, {f} k = k := by intro k; simp",
                f"∀ k, {f} k = k := by intro k; dsimp only [{self._theorem()}]",
                f"∀ k, {f} k = k := by intro k; rw [{self._theorem()}]",
                f"∀ k, {f} k = k := by intro k; unfold {f}; with_reducible rfl",
                f"∀ k, {f} k = k := by exact {self._any_theorem()}",
                f"{f} 2 = 2 := by decide",
                "N.Size.size Nat = 0 := by decide",
                "fromPair = 0 := by decide +kernel",
            ]
        )
        return f'  first | (have : {claim}) | trace "probe {self.number}"\n'

    def _proof(self, statement: str) -> str:
        if statement == _PAIR:
            return self.rng.choice(["⟨trivial, trivial⟩", "by\n  exact ⟨trivial, trivial⟩"])
        cited = self._theorem()
        if self.rng.random() < 0.15:
            return f"{cited} n"
        last = [f"exact {cited} n"] * 4 + ["rfl", "finish", "first | (simp; done) | rfl"]
        last.append(f"first | exact {self._any_theorem()} n | rfl")
        return f"by\n{self._probe() * (self.rng.random() < 0.3)}  {self.rng.choice(last)}"

    def _statement(self) -> str:
        return f"(n : Nat) : {self._function()} n = n"

    def _new_theorem(self, name: str) -> Command:
        statement = self._statement()
        return Command(statement, "theorem", name, self._proof(statement))

    def _reprove(self, proof: str | None, prefix: str = "") -> Module | None:
        old = self._pick("theorem")
        return (
            None
            if old is None
            else self._replace(replace(old, body=proof or self._proof(old.head), prefix=prefix))
        )

    def change_proof(self) -> Module | None:
        return self._reprove(None, self.rng.choice(["", "", "", "open N in\n"]))

    def break_proof(self) -> Module | None:
        return self._reprove(self.rng.choice(_BROKEN))

    def leave_sorry(self) -> Module | None:
        return self._reprove(
            self.rng.choice(["by\n  sorry", "sorry"]), self.rng.choice(["", _QUIET])
        )

    def fill_sorry(self) -> Module | None:
        for self.at, old in enumerate(self.commands):  # noqa: B020
            if "sorry" in old.body:
                return self._replace(replace(old, body=self._proof(old.head), prefix=""))
        return None

    def prove_by_rfl(self) -> Module | None:
        return self._reprove("rfl")

    def add_lemma(self) -> Module:
        name, visibility = self.rng.choice(
            [("t", "")] * 5 + [("t", "private"), ("N.t", ""), ("N.t", "protected")]
        )
        return self._insert(
            replace(self._new_theorem(f"{name}{self.number}"), visibility=visibility)
        )

    def add_clash(self) -> Module | None:
        """The name is taken, above, below or beside. In `N`, it shadows the other instead."""
        if (name := self._any_theorem()) == "pair":
            return None
        new = self._new_theorem(self.rng.choice(["", "N."]) + name)
        return self._insert(replace(new, visibility=self.rng.choice(["", "", "private"])))

    def restate(self) -> Module | None:
        old = self._pick("theorem")
        if not old or old.head == _PAIR:
            return None
        return self._replace(replace(old, head=self._statement()))

    def change_attribute(self) -> Module | None:
        old = self._pick("theorem")
        return (
            None
            if old is None
            else self._replace(replace(old, attribute="" if old.attribute else "@[simp]"))
        )

    def change_visibility(self) -> Module | None:
        old = self._pick("theorem")
        return (
            None
            if old is None
            else self._replace(replace(old, visibility="" if old.visibility else "private"))
        )

    def delete(self) -> Module | None:
        old = self._pick(self.rng.choice(["theorem", "theorem", ""]))
        return self._replace() if old and old not in _BASE else None

    def _value(self) -> str:
        return self.rng.choice(["n", "n + 0", "id n", f"{self._function()} n"])

    def add_definition(self) -> Module:
        return self._insert(Command("(n : Nat) : Nat", "def", f"f{self.number}", self._value()))

    def change_definition(self) -> Module | None:
        old = self._pick("def")
        attribute = self.rng.choice(["", "", "@[simp]", "@[reducible]"])
        return (
            None
            if old is None
            else self._replace(replace(old, body=self._value(), attribute=attribute))
        )

    def break_definition(self) -> Module | None:
        old = self._pick("def")
        attribute, body = self.rng.choice([("", "n + 1"), ("", "nothing"), ("@[irreducible]", "n")])
        return None if old is None else self._replace(replace(old, body=body, attribute=attribute))

    def add_command(self) -> Module:
        f, t, number = self._function(), self._theorem(), self.number
        choices = [
            f"instance size{number} : N.Size Nat := ⟨{number % 2}⟩",
            f'notation "⟦{number}⟧" => {f}\nexample : ⟦{number}⟧ 1 = 1 := rfl',
            f'macro_rules | `(tactic| finish) => `(tactic| (trace "rule {number}"; rfl))',
            "set_option hygiene false in\n"
            f"macro_rules | `(tactic| finish) => `(tactic| exact {self._any_theorem()} _)",
            f"def cites{number} : {{ n // {f} n = n }} := ⟨1, {t} 1⟩",
            f"attribute [local simp] {t}",
            f"example : {f} 3 = 3 := by decide",
            # Until there is such a theorem, the name is bound as a variable.
            f"example : t{number + 2} = t{number + 2} := by\n  trace_state\n  rfl",
        ]
        return self._insert(Command(self.rng.choice(choices)))

    def add_query(self) -> Module | None:
        """Only in the last two modules, since a `#` command rules out most shortcuts."""
        if self.name not in list(self.modules)[-2:]:
            return None
        t = self._theorem()
        choices = [f"#print axioms {t}", f"#print axioms {t}", f"#print {t}", f"#check {t}"]
        if not self.module.is_module:  # It would need a `meta import`.
            choices += [f"#guard {self._function()} 1 == 1", "#eval N.Size.size Nat"]
        return self._insert(Command(self.rng.choice(choices)))

    def drop_queries(self) -> Module:
        return replace(self.module, commands=tuple(c for c in self.commands if c.head[0] != "#"))

    def add_comment(self) -> Module:
        forms = ["-- note {}", "/- A note\n  on 𝓤 {}. -/", "/-! Part {}. -/"]
        return self._insert(Command(self.rng.choice(forms).format(self.number)))

    def change_imports(self) -> Module | None:
        names = list(self.modules)
        if not (earlier := names[: names.index(self.name)]):
            return None
        imports, other = dict(self.module.imports), self.rng.choice(earlier)
        if other in imports and len(imports) > 1 and self.rng.random() < 0.5:
            del imports[other]
        else:
            imports[other] = self.rng.choice(["public", "private", "all"])
        return replace(self.module, imports=tuple(imports.items()))


Kind = Callable[[Edit], Module | None]

# The edits that have a shortcut come most often.
_WEIGHTS: dict[Kind, float] = {
    Edit.change_proof: 30,
    Edit.add_lemma: 20,
    Edit.leave_sorry: 5,
    Edit.fill_sorry: 10,
    Edit.add_comment: 4,
    Edit.prove_by_rfl: 3,
    Edit.add_command: 4,
    Edit.add_query: 5,
    Edit.drop_queries: 10,
    Edit.restate: 2,
    Edit.change_attribute: 2,
    Edit.add_definition: 1,
    Edit.change_definition: 2,
    Edit.change_imports: 2,
    Edit.add_clash: 3,
    Edit.break_proof: 2,
    Edit.delete: 2,
    Edit.change_visibility: 1,
    Edit.break_definition: 0.5,
}


class Editor:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._numbers = count()

    def _apply(self, modules: Modules, name: str, kind: Kind) -> Modules:
        new = kind(Edit(self._rng, modules, name, next(self._numbers)))
        return modules | {name: new} if new else modules

    def project(self, size: int | None = None) -> Modules:
        """One that builds. All its files are `module` files, or none, or the lower ones."""
        rng = self._rng
        shape = rng.choice(_SHAPES).split()[:size]
        plain_from = rng.choice([0, 0, len(shape), len(shape), len(shape) // 2])
        modules: Modules = {}
        for place, (name, *names) in enumerate(map(list, shape)):
            hows = ["public", *rng.choices(["public", "private", "all"], k=len(names))]
            imports = tuple(zip(names, hows, strict=False))
            modules[name] = Module(place < plain_from, imports, () if imports else _BASE)
            for kind in (Edit.add_definition, Edit.add_lemma, Edit.add_lemma):
                modules = self._apply(modules, name, kind)
        return modules

    def edit(self, modules: Modules, name: str | None = None) -> tuple[str, Modules]:
        """The kind of edit, and the project after it. One file has changed."""
        while True:
            [kind] = self._rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
            where = name or self._rng.choice(list(modules))
            new = self._apply(modules, where, kind)
            if new[where].text != modules[where].text:
                return kind.__name__.replace("_", " "), new
