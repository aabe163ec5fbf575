"""A Lean text, divided into its commands by Lean's parser."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from lean_mcp.api.tokens import tokens
from lean_mcp.engine.operations.exporting import ParsedCommand, ParsedCommands

_PREFIX = "Lean.Parser.Command."
NAMESPACE = f"{_PREFIX}namespace"
MUTUAL = f"{_PREFIX}mutual"
_SCOPING = {
    *(_PREFIX + kind for kind in ("namespace", "section", "end", "open", "variable")),
    *(_PREFIX + kind for kind in ("universe", "set_option", "include", "omit")),
    *(f"Lean.Parser.command{word}__" for word in ("Seal", "Unseal")),
}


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
