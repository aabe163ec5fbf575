"""What the language server says about the text that it has now. Offsets count characters."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
from leanclient.aio import codepoint_to_utf16, utf16_to_codepoint

from lean_mcp.engine.fallback.connection import Connection, Json
from lean_mcp.engine.results import Note, Severity

_SEVERITIES: dict[int, Severity] = {1: "error", 2: "warning"}
_SORRY_WARNING = re.compile(r"declaration uses .sorry.")
_PRIVATE = re.compile(r"^_private\..*?\.0\.")
_AXIOMS = re.compile(r"\[([^\[\]]*)\]\s*$")


class PlacedNote(Note, kw_only=True):
    at: int
    """The offset at which it starts."""


@dataclass(frozen=True)
class Mention:
    """A constant's name in the text."""

    name: str
    module: str
    start: int
    stop: int
    defines: bool


def constants(references: Json) -> Iterator[tuple[str, str, Json]]:
    """The name, the module and the places of each constant in an `.ilean` file's table."""
    for key, places in references.items():
        if constant := orjson.loads(key).get("c"):
            yield constant["n"], constant["m"], places


class ServerView:
    def __init__(self, server: Connection) -> None:
        self.server = server
        self.text = server.doc.text
        self._diagnostics, self._references = server.doc.diagnostics, server.references
        self.lines = self.text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    @classmethod
    async def of(cls, server: Connection, text: str) -> "ServerView":
        """Its questions to the server hold until that is shown another text."""
        await server.show(text)
        await server.finish()
        return cls(server)

    def at(self, line: int, column: int = 1) -> int:
        """A column past the end of its line means that end."""
        if line > len(self.lines):
            return len(self.text)
        return self._starts[line - 1] + min(column - 1, len(self.lines[line - 1]))

    def line_end(self, line: int) -> int:
        return self.at(line, len(self.text) + 1)

    def place(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def byte(self, offset: int) -> int:
        return len(self.text[:offset].encode())

    def offset(self, line: int, character: int) -> int:
        """From the protocol's position, which counts UTF-16 units from 0."""
        text = self.lines[line] if line < len(self.lines) else ""
        return self.at(line + 1, utf16_to_codepoint(text, character) + 1)

    def extent(self, span: Json) -> tuple[int, int]:
        return self.offset(**span["start"]), self.offset(**span["end"])

    async def ask_at(self, method: str, offset: int) -> Any:
        line, column = self.place(offset)
        character = codepoint_to_utf16(self.lines[line - 1], column - 1)
        return await self.server.ask(method, position={"line": line - 1, "character": character})

    async def goals(self, offset: int) -> list[str] | None:
        """None outside a tactic proof."""
        found = await self.ask_at("$/lean/plainGoal", offset)
        return list(found["goals"]) if found else None

    @cached_property
    def notes(self) -> list[PlacedNote]:
        return sorted(map(self._note, self._diagnostics), key=lambda note: note.at)

    def errors(self, start: int = 0, stop: int | None = None) -> list[PlacedNote]:
        """Those that start from here to there, both included."""
        stop = len(self.text) if stop is None else stop
        inside = (note for note in self.notes if start <= note.at <= stop)
        return [note for note in inside if note.severity == "error" and not note.sorry]

    @cached_property
    def mentions(self) -> list[Mention]:
        found = [
            Mention(_PRIVATE.sub("", name), module, self.offset(*p[:2]), self.offset(*p[2:4]), own)
            for name, module, places in constants(self._references)
            for own, group in ((True, [places.get("definition")]), (False, places["usages"]))
            for p in filter(None, group)
        ]
        return sorted(found, key=lambda mention: (mention.start, len(mention.name)))

    def axioms(self, line: int) -> dict[str, str | None] | None:
        """The answer to a `#print axioms` on this line, if there is one and nothing else."""
        said = [note for note in self.notes if note.line == line]
        if len(said) != 1 or said[0].severity != "info":
            return None
        listed = _AXIOMS.search(said[0].text)
        names = [name.strip() for name in listed[1].split(",")] if listed else []
        return dict.fromkeys([*names, *(["sorryAx"] if "sorryAx" in said[0].text else [])])

    def _note(self, found: Json) -> PlacedNote:
        start, stop = self.extent(found.get("fullRange") or found["range"])
        severity, text = _SEVERITIES.get(found.get("severity", 1), "info"), found["message"]
        # The protocol drops Lean's tag. Other wording leads to a second opinion: see `check`.
        sorry = severity != "info" and bool(_SORRY_WARNING.fullmatch(text))
        place = (*self.place(start), *self.place(stop))
        return PlacedNote(severity, *place, text, sorry, found.get("code"), at=start)
