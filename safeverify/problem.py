"""A locked problem: its elaborated declarations, and what a submission owes for each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from safeverify.worker_export import Export, Item, Untracked

ANSWER = "Google.answer"
"""The syntax kind of formal-conjectures' `answer(…)`."""

_UNTRACKED = {
    "unused": "nothing uses this sorry, so a solution could leave it out. State its claim as a "
    "theorem, or remove it.",
    "outside": "this sorry is part of no declaration, so nothing can be held to it. State its "
    "claim as a theorem, or remove it.",
    "wanted": "this command states a claim and declares no theorem. Write `theorem … := by sorry`.",
    "exit": "Lean does not read the text after #exit. Remove the #exit, or that text.",
    "failed": "#guard_msgs hides an error in this declaration, which leaves a claim that is not "
    "proved. Remove it, or end it in `:= by sorry`.",
    "default": "this default tactic states no claim, so a solution could put any tactic there. "
    "Write `:= sorry` without `by`, or remove it.",
    "unsafe": "the kernel cannot vouch for an unsafe proof. Remove it, or its `unsafe`.",
}


class InvalidProblem(Exception):
    """Each argument is one reason."""


@dataclass(frozen=True)
class Problem:
    """Declarations are indices into `export.items`."""

    source: str
    export: Export
    chosen: tuple[str, ...] = ()
    """The full names of the targets, if the problem is narrowed to some."""

    @classmethod
    def lock(cls, source: str, export: Export, targets: Sequence[str] = ()) -> "Problem":
        if export.errors:
            raise InvalidProblem(*(f"{e.line}:{e.column} error: {e.text}" for e in export.errors))
        for construct in (c for command in export.commands for c in command.constructs):
            if construct.kind == ANSWER and "sorry" in construct.tokens:
                raise InvalidProblem(
                    f"{construct.line}: Lean reads answer(sorry) as True. Make it an answer hole: "
                    "`def answer : T := sorry`."
                )
        whole = cls(source, export)
        for i in whole.stated:
            item = export.items[i]
            if item.sorry_in_type or (item.proof and whole.is_open(i)):
                raise InvalidProblem(
                    f"{export.line_of(item)}: the statement of {item.name} holds a sorry that is "
                    "not a proof. Make it an answer hole: `def answer : T := sorry`."
                )
        problem = cls(source, export, tuple(sorted({whole._full_name(t) for t in targets})))
        commands = {export.items[i].command for i in problem.targets}
        lost = [x for x in whole._untracked() if x.command in commands or not targets]
        if lost:
            raise InvalidProblem(*dict.fromkeys(f"{x.line}: {_UNTRACKED[x.cause]}" for x in lost))
        if not any(export.items[i].proof or whole.has_sorry(i) for i in whole.targets):
            raise InvalidProblem(
                "There is nothing to prove. State a theorem that ends in `:= by sorry`."
            )
        return problem

    def source_with(self, places: Mapping[tuple[int, int], str]) -> str:
        """Its text, with other text for these ranges of bytes."""
        source = self.source.encode()
        for (start, stop), text in sorted(places.items(), reverse=True):
            source = source[:start] + text.encode() + source[stop:]
        return source.decode()

    @property
    def items(self) -> tuple[Item, ...]:
        return self.export.items

    @cached_property
    def stated(self) -> list[int]:
        return [i for i, item in enumerate(self.items) if item.stated]

    @cached_property
    def targets(self) -> list[int]:
        """What must be proved or disproved, and rest on no `sorry`."""
        if self.chosen:
            named = {i for i in self.stated if self.items[i].name in self.chosen}
            inner = (i for i in self.stated if self.items[i].origin == "generated")
            return sorted(named | {i for i in inner if self.parent(i) in named})
        return [i for i in self.stated if self.items[i].kind != "axiom"]

    @cached_property
    def asked(self) -> list[int]:
        """The targets to tell an agent about: those left unfinished, or else all the proofs."""
        unfinished = [i for i in self.targets if self.chosen or self.has_sorry(i)]
        return unfinished or [i for i in self.targets if self.items[i].proof]

    @cached_property
    def roots(self) -> list[int]:
        """The named declarations that hold something asked, for a plan to replace."""
        parents = {self.parent(i) for i in (*self.asked, *self.holes)}
        return sorted(i for i in parents if not self.items[i].transient)

    @cached_property
    def unfinished(self) -> set[int]:
        """What holds a `sorry` or uses something that does. An item comes after those it uses."""
        found: set[int] = set()
        for i, item in enumerate(self.items):
            if item.has_sorry or not found.isdisjoint(item.uses):
                found.add(i)
        return found

    @cached_property
    def holes(self) -> list[int]:
        return self.holes_in(self.targets)

    @cached_property
    def pinned(self) -> set[int]:
        """The definitions in the project's own modules that give the problem its meaning."""
        reached = self._reach(self.stated, lambda item: item.statement_uses)
        return {
            i for i in reached if self.items[i].origin == "imported" and not self.items[i].proof
        }

    def axioms(self, extra: frozenset[str]) -> list[int]:
        """The axioms that it declares or already rests on, and the operator's among its imports."""
        reached = self._reach(self.stated, lambda item: item.uses)
        return [
            i
            for i, item in enumerate(self.items)
            if item.kind == "axiom"
            and (item.origin != "imported" or i in reached or item.name in extra)
        ]

    def holes_in(self, roots: Iterable[int]) -> list[int]:
        """The definitions with a `sorry` for data that these declarations' meaning depends on."""
        reached = self._reach(roots, lambda item: item.statement_uses)
        return [i for i in self.stated if i in reached and self.is_open(i)]

    def is_open(self, i: int) -> bool:
        parts = self._with_auxiliaries(i, lambda item: item.statement_uses)
        return any(part.sorry_in_data or part.sorry_in_type for part in parts)

    def has_sorry(self, i: int) -> bool:
        return any(part.has_sorry for part in self._with_auxiliaries(i, lambda item: item.uses))

    def states_sorry(self, i: int) -> bool:
        """Whether there is a proof to give inside its statement."""
        parts = self._with_auxiliaries(i, lambda item: item.statement_uses)
        return any(p.has_sorry if p.origin == "auxiliary" else p.sorry_in_statement for p in parts)

    @cached_property
    def roles(self) -> list[dict[str, str | bool]]:
        """How the judge treats each item: `Role` in `Judge/Compare.lean`."""
        roles: list[dict[str, str | bool]] = []
        for i, item in enumerate(self.items):
            if item.origin == "written" or i in self.pinned:
                search = "byName"
            elif item.origin == "generated" or item.kind == "axiom":
                search = "byShape"
            else:
                search = "never"
            fixed = item.origin == "written" or (item.stated and self.is_open(i))
            roles.append({"search": search, "fixed": fixed, "proof": item.proof, "hole": item.hole})
        return roles

    def parent(self, i: int) -> int:
        """The declaration whose `where` lemma or default value it is, or else itself."""
        item = self.items[i]
        parts = item.name.split(".")
        outer = (self._named.get((item.command, ".".join(parts[:n]))) for n in range(1, len(parts)))
        return next((j for j in outer if j is not None), i)

    @cached_property
    def _named(self) -> dict[tuple[int | None, str], int]:
        return {(self.items[i].command, self.items[i].name): i for i in self.stated}

    @cached_property
    def meanings(self) -> dict[str, str]:
        """By name, for all that it states and all the data of its own that this rests on."""
        reached = self._reach(self.stated, lambda item: item.statement_uses)
        own = (self.items[i] for i in sorted(reached) if self.items[i].origin != "imported")
        return {item.name: item.meaning for item in own if item.stated or not item.proof}

    def _untracked(self) -> Iterator[Untracked]:
        yield from self.export.untracked
        for number, command in enumerate(self.export.commands):
            for construct in command.constructs:
                if construct.is_sorry_by_default:
                    yield Untracked(command=number, line=construct.line, cause="default")
        for item in self.items:
            line, unsafe = self.export.line_of(item), "unsafe" in item.modifiers
            if unsafe and item.proof and item.kind != "axiom" and item.command is not None and line:
                yield Untracked(command=item.command, line=line, cause="unsafe")

    def _reach(self, roots: Iterable[int], step: Callable[[Item], Iterable[int]]) -> set[int]:
        reached = set(roots)
        pending = list(reached)
        while pending:
            new = set(step(self.items[pending.pop()])) - reached
            reached |= new
            pending.extend(new)
        return reached

    def _with_auxiliaries(self, i: int, step: Callable[[Item], Iterable[int]]) -> list[Item]:
        def auxiliaries(item: Item) -> list[int]:
            return [used for used in step(item) if self.items[used].origin == "auxiliary"]

        return [self.items[part] for part in self._reach([i], auxiliaries)]

    def _full_name(self, target: str) -> str:
        names = [
            self.items[i].name for i in self.targets if self.items[i].proof or self.has_sorry(i)
        ]
        if target in names:
            return target
        endings = [name for name in names if name.endswith(f".{target}")]
        if len(endings) != 1:
            raise InvalidProblem(f"The target {target} is not one of: {', '.join(names)}")
        return endings[0]
