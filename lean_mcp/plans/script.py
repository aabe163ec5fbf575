"""Lean text for a plan: how a text divides into commands, and how pieces are put into a problem."""

import bisect
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from msgspec import structs

from lean_mcp.api.tokens import tokens
from lean_mcp.engine.operations.exporting import ParsedCommand, ParsedCommands
from lean_mcp.plans.graph import Node, Piece, Scope
from safeverify.problem import Problem

_PREFIX = "Lean.Parser.Command."
NAMESPACE = f"{_PREFIX}namespace"
MUTUAL = f"{_PREFIX}mutual"
_SCOPING = {
    *(_PREFIX + kind for kind in ("namespace", "section", "end", "open", "variable")),
    *(_PREFIX + kind for kind in ("universe", "set_option", "include", "omit")),
    *(f"Lean.Parser.command{word}__" for word in ("Seal", "Unseal")),
}
_SHORT_PROOF_BYTES = 40


def flat(text: str) -> str:
    return " ".join(text.split())


def after_name(signature: str) -> str:
    """For display only."""
    return re.sub(r"^(«.*?»|[^\s.:({\[]|\.(?!\{))*(\.\{.*?\})? ?(: )?", "", signature)


@dataclass(frozen=True)
class ScriptBlock:
    """The bytes of a `mutual` block."""

    start: int
    keyword: int
    """After any `open … in`."""
    stop: int


class ScriptCommand(ParsedCommand, frozen=True):
    block: ScriptBlock | None = None
    """A block of theorems counts as one command for each. Any other has the name of its first."""

    @property
    def extent(self) -> tuple[int, int]:
        """The bytes of what Lean takes as one command."""
        return (self.block.start, self.block.stop) if self.block else (self.start, self.stop)

    @property
    def scoping(self) -> bool:
        """Its effect ends with the section."""
        return self.kind in _SCOPING or (self.local and self.role == "other")

    @property
    def idle(self) -> bool:
        return self.role == "query" or self.kind == f"{_PREFIX}moduleDoc"


@dataclass(frozen=True)
class Script:
    """A text and its commands."""

    data: bytes
    commands: tuple[ScriptCommand, ...]
    header_end: int
    imports: tuple[str, ...]
    broken: bool
    """It has a syntax error, so the commands are a guess."""

    @classmethod
    def of(cls, text: str, parsed: ParsedCommands) -> "Script":
        commands = tuple(ScriptCommand(*structs.astuple(command)) for command in parsed.commands)
        return cls(text.encode(), commands, parsed.header_end, parsed.imports, parsed.broken)

    def text(self, start: int = 0, stop: int | None = None) -> str:
        return self.data[start:stop].decode()

    def whole(self, command: ScriptCommand) -> str:
        return self.text(command.start, command.stop)

    def alone(self, command: ScriptCommand, stop: int | None = None) -> str:
        """Its text up to `stop`, as it would be written outside any block."""
        prefix = self.text(command.block.start, command.block.keyword) if command.block else ""
        return prefix + self.text(command.start, stop or command.stop).rstrip()

    def joint(self, command: ScriptCommand) -> list[ScriptCommand]:
        """The theorems with a proof in its block, if there are several."""
        block = command.block
        proved = [c for c in self.commands if c.block == block and not c.stub] if block else []
        return proved if proved[1:] and command in proved else []

    def unwrapped(self) -> str:
        """The text with spaces for each `mutual` and its `end`."""
        blocks = self._blocks().values()
        openers = [(block.start, block.keyword + len("mutual")) for block in blocks]
        return self._blanked([*openers, *((b.stop - len("end"), b.stop) for b in blocks)]).decode()

    def with_members(self, unwrapped: "Script") -> "Script":
        blocks = self._blocks()
        commands: list[ScriptCommand] = []
        for command in self.commands:
            block = blocks.get(command)
            inner = [
                c for c in unwrapped.commands if block and block.keyword < c.start < block.stop
            ]
            if inner and all(c.role == "theorem" for c in inner):
                commands += [structs.replace(c, block=block) for c in inner]
            else:
                name = next((c.name for c in inner if c.name), command.name)
                commands.append(structs.replace(command, name=name))
        return replace(self, commands=tuple(commands))

    def _blocks(self) -> dict[ScriptCommand, ScriptBlock]:
        return {
            c: ScriptBlock(start=c.start, keyword=self._keyword(c), stop=c.stop)
            for c in self.commands
            if c.kind == MUTUAL and self.data.endswith(b"end", 0, c.stop)
        }

    def _keyword(self, block: ScriptCommand) -> int:
        """The byte of `mutual`. A comment or a name in `open … in` may have that word too."""
        text = self.whole(block)
        at = next((token.start for token in tokens(text) if token.text == "mutual"), 0)
        return block.start + len(text[:at].encode())

    def _blanked(self, ranges: Iterable[tuple[int, int]]) -> bytes:
        data = bytearray(self.data)
        for start, stop in ranges:
            data[start:stop] = b"\n".join(b" " * len(x) for x in data[start:stop].split(b"\n"))
        return bytes(data)

    def key(self, command: ScriptCommand, stop: int | None = None) -> str:
        """For telling a repeated command, whatever its layout and docstring."""
        return flat(self.text(command.head, stop or command.stop))

    def claim(self, command: ScriptCommand) -> str:
        return after_name(self.key(command, command.body).partition(" ")[2])

    def line(self, byte: int) -> int:
        return self.data.count(b"\n", 0, byte) + 1

    def without(self, commands: Iterable[ScriptCommand]) -> "Script":
        """With spaces for these and for the header, so that all else keeps its place."""
        gone = {command.start: command for command in commands}
        kept = tuple(command for command in self.commands if command.start not in gone)
        blocks = {command.block for command in kept} - {None}
        ranges = [(c.start, c.stop) if c.block in blocks else c.extent for c in gone.values()]
        data = self._blanked([(0, self.header_end), *ranges])
        return replace(self, data=data, commands=kept)

    def in_effect(self, byte: int) -> list[ScriptCommand]:
        """The scoping commands that it takes to restore the scope at a place."""
        found: list[ScriptCommand] = []
        for command in self.commands:
            if command.scoping and command.start < byte:
                depth = len(command.scopes)
                opener = [i for i, c in enumerate(found) if c.depth == depth < len(c.scopes)]
                if depth < command.depth and opener:
                    first = found[opener[-1]]
                    del found[opener[-1] :]
                    # An ended namespace stays, empty, as a later `open` may name it.
                    if first.kind == NAMESPACE:
                        found += [first, command]
                else:
                    found.append(command)
        return found


@dataclass
class Rendered:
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


def _stands_for(name: str, piece: Piece, pieces: Mapping[str, Piece]) -> bool:
    """A block is written once, for its first member."""
    return name == next((member for member in piece.members if member in pieces), name)


class Frame:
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
            here = [(name, piece) for name, piece in here if _stands_for(name, piece, pieces)]
            for scope, group in itertools.groupby(here, key=lambda pair: pair[1].scope):
                named = list(group)
                if scope.opening:
                    out.add("\n".join(["section", *scope.opening, "\n"]), named[0][0])
                for name, piece in named:
                    out.add(f"{self._dressed(name, piece.text)}\n\n", name)
                if scope.opening:
                    out.add("\n".join([*scope.closing, "end\n\n"]))
        if upto is None and (rest := script.text(at).strip()):
            out.add(rest)
        return out

    def _dressed(self, name: str, text: str) -> str:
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
