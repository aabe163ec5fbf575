"""Writes a plan's pieces into its problem's text, for a step's context or the finished file."""

import bisect
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from lean_mcp.plans.nodes import Node, Piece, Scope
from lean_mcp.plans.script import Script, ScriptCommand
from safeverify.problem import Problem

_SHORT_PROOF_BYTES = 40


@dataclass
class Rendered:
    """Lean text that knows which node each of its lines came from."""

    text: str = ""
    lines: int = 0
    """Whole lines so far."""
    _owners: list[tuple[int, str | None]] = field(default_factory=lambda: [(0, None)])

    def add(self, text: str, owner: str | None = None) -> None:
        self._owners.append((self.lines + 1, owner))
        text = text if text.endswith("\n") else f"{text}\n"
        self.text += text
        self.lines += text.count("\n")

    def enter(self, scope: Scope) -> None:
        if scope.opening:
            self.add("\n".join(scope.opening))

    def owner(self, line: int) -> str | None:
        """The node whose text this line is."""
        return self._owners[bisect.bisect(self._owners, line, key=lambda pair: pair[0]) - 1][1]


def _is_written(name: str, piece: Piece, pieces: Mapping[str, Piece]) -> bool:
    """A block is written once, for its first member."""
    return name == next((member for member in piece.members if member in pieces), name)


class ProblemTemplate:
    """A problem's text, less the declarations that it leaves to do: the plan's roots.

    Each run of roots with no other command between them is a site. A node stands at a site, and
    sees the problem's text before it.
    """

    def __init__(self, problem: Problem, script: Script) -> None:
        self.script = script
        starts = [script.line(command.extent[0]) for command in script.commands]
        self.items: dict[ScriptCommand, int] = {}
        """For each root's command, its item in the problem."""
        for i in reversed(problem.roots):
            line = problem.export.line_of(problem.items[i]) or 0
            named = [c for c in script.commands if c.name == problem.items[i].name]
            self.items[named[0] if named else script.commands[bisect.bisect(starts, line) - 1]] = i
        # The theorems of a `mutual` block may rest on each other, so all are goals if one is.
        blocks = {command.block for command in self.items} - {None}
        stated = {problem.items[i].name: i for i in problem.stated}
        self.items |= {c: stated[c.name] for c in script.commands if c.block in blocks}
        runs = itertools.groupby(script.commands, key=self.items.__contains__)
        self.sites = [list(run) for is_root, run in runs if is_root]

    def render(
        self,
        nodes: Mapping[str, Node],
        pieces: Mapping[str, Piece],
        upto: int | None = None,
        imports: Iterable[str] = (),
    ) -> Rendered:
        """The whole file; or the context of a step, which ends with the pieces of site `upto`."""
        script, out = self.script, Rendered()
        added = dict.fromkeys([*(i for piece in pieces.values() for i in piece.imports), *imports])
        header = [script.text(0, script.header_end), *(f"import {module}" for module in added)]
        text, at = "\n".join(filter(None, header)), script.header_end
        text += "\n\n" if added and not at else ""
        for number, site in enumerate(self.sites[: None if upto is None else upto + 1]):
            for root in site:
                between = self._between(at, root.extent[0], stubs=upto is not None)
                if (text := text + between).strip():
                    out.add(text.lstrip("\n") if root is site[0] else text.strip())
                text, at = "", root.extent[1]
            here = [(name, piece) for name, piece in pieces.items() if nodes[name].site == number]
            here = [(name, piece) for name, piece in here if _is_written(name, piece, pieces)]
            for scope, group in itertools.groupby(here, key=lambda pair: pair[1].scope):
                named = list(group)
                if scope.opening:
                    out.add("\n".join(["section", *scope.opening, "\n"]), named[0][0])
                for name, piece in named:
                    out.add(f"{self._with_modifiers(name, piece.text)}\n\n", name)
                if scope.opening:
                    out.add("\n".join([*scope.closing, "end\n\n"]))
        if upto is None and (rest := script.text(at).strip()):
            out.add(rest)
        return out

    def _with_modifiers(self, name: str, text: str) -> str:
        """A root that was restated with no docstring or modifiers gets the problem's back."""
        for root in self.items:
            if root.name == name and text.split()[0] == self.script.key(root).split()[0]:
                return self.script.text(root.start, root.head) + text
        return text

    def _between(self, start: int, stop: int, *, stubs: bool) -> str:
        """A step need not wait for the problem's proofs. A short one may be a visible `rfl`."""
        parts = []
        for c in self.script.commands if stubs else ():
            long = c.stop - c.body > _SHORT_PROOF_BYTES
            if start <= c.start < stop and c.role == "theorem" and long:
                parts += [self.script.text(start, c.body), ":= sorry"]
                start = c.stop
        return "".join([*parts, self.script.text(start, stop)])
