"""The ways to write a name at one place after a rename, from the plainest to the most qualified."""

import re
from dataclasses import dataclass

from lean_mcp.api.refactoring.meanings import Parts, is_under
from lean_mcp.api.refactoring.text_edits import EditedText, Replacement
from lean_mcp.engine.operations.refactoring import CommandNames, NameUse
from lean_mcp.project.header import name_parts

ROOT = "_root_"
_PLAIN = re.compile(r"[^\W\d][\w'!?]*")


@dataclass(frozen=True)
class Spelling:
    edits: tuple[Replacement, ...] = ()
    rest: str = ""
    """What follows the name in the first edit."""

    def stop(self, text: EditedText, mention: NameUse) -> int:
        """Where the name stops in the new text."""
        if not self.edits:
            return text.stop_of(mention.stop)
        return text.place(self.edits[0]) + len(self.edits[0].text.removesuffix(self.rest).encode())


def pieces_of(written: str) -> list[str]:
    """The components of a name as they are written, with their quotes."""
    return re.findall(r"«[^»]*»|[^.]+", written)


class Respelling:
    """For one rename. `new` has the components as the user wrote them."""

    def __init__(self, old: Parts, new: list[str]) -> None:
        self._old, self._new = old, new
        self._same_namespace = old[:-1] == name_parts(".".join(new[:-1]))

    def of_unknown(self, mention: NameUse, written: str) -> list[Spelling]:
        """Lean keeps no reference for the name in `case name =>` or `(name := 1)`."""
        old, new = self._old[-1:], self._new[-1]
        pieces = [new if name_parts(piece) == old else piece for piece in pieces_of(written)]
        return _spelled(mention, written, [written, ".".join(pieces)])

    def of_bystander(self, mention: NameUse, written: str) -> list[Spelling]:
        """A name that stays, but that the new one may shadow."""
        if mention.kind not in ("constant", "guess") or mention.receiver is not None:
            return [Spelling()]
        full = quoted(name_parts(mention.name))
        return _spelled(mention, written, [written, *_longer(full, written)])

    def of_renamed(self, mention: NameUse, data: bytes, command: CommandNames) -> list[Spelling]:
        """`data` is the text of its file."""
        written = data[mention.start : mention.stop].decode()
        was, pieces = name_parts(mention.name), pieces_of(written)
        tail = len(was) - len(self._old)
        full = [*self._new, *quoted(was[len(self._old) :])]
        if tail >= len(pieces):
            first = written
        elif self._same_namespace or mention.receiver is not None:
            pieces[-1 - tail] = self._new[-1]
            first = ".".join(pieces)
        else:
            first = _elsewhere(mention, pieces, full, command)
        if mention.abbreviation and first != written:
            field = Replacement(mention.start, mention.stop, f"{first} := {written}")
            values = (f"{written} := {name}" for name in (first, *_longer(full, first)))
            return [Spelling((field,), f" := {written}"), *_spelled(mention, written, [*values])]
        if mention.kind in ("binder", "namespace"):
            return _spelled(mention, written, [first])
        if mention.receiver is None:
            return _spelled(mention, written, [first, *_longer(full, first)])
        dotted = _spelled(mention, written, [first])
        if self._same_namespace or tail:
            return dotted
        return [*_without_dot(mention, mention.receiver, full, data), *dotted]


def _elsewhere(mention: NameUse, pieces: list[str], full: list[str], command: CommandNames) -> str:
    """The plainest spelling of a name that has gone to another namespace."""
    was, here = name_parts(mention.name), name_parts(command.namespace)
    parts = name_parts(".".join(full))
    if command.kind in ("namespace", "end"):
        here = was[: -len(pieces)]
    inside = is_under(parts[:-1], here)
    if pieces[0] == ROOT or (mention.kind == "binder" and not inside):
        return ".".join([ROOT, *full])
    if mention.kind != "binder" and len(pieces) == len(was):
        return ".".join(full)
    while not is_under(parts[:-1], here):
        here = here[:-1]
    return ".".join(full[len(here) :])


def _without_dot(mention: NameUse, receiver: int, full: list[str], data: bytes) -> list[Spelling]:
    """Dot notation does not find a name that has left the namespace of its type."""
    names, dot = (".".join(full), ".".join([ROOT, *full])), mention.start - 1
    if receiver == dot:
        return [Spelling((Replacement(dot, mention.stop, name),)) for name in names]
    if data.endswith(b"|>", 0, dot):
        return [Spelling((Replacement(dot, mention.stop, f" {name}"),)) for name in names]
    opened = (Replacement(receiver, receiver, f"({name} ") for name in names)
    return [Spelling((start, Replacement(dot, mention.stop, ")")), " ") for start in opened]


def _longer(full: list[str], tried: str) -> list[str]:
    count = len(pieces_of(tried))
    longer = [full[-count - 1 :], full] if count < len(full) else [full]
    return [".".join(pieces) for pieces in (*longer, [ROOT, *full])]


def quoted(parts: Parts) -> list[str]:
    return [part if _PLAIN.fullmatch(part) else f"«{part}»" for part in parts]


def _spelled(mention: NameUse, written: str, names: list[str]) -> list[Spelling]:
    return [
        Spelling(() if name == written else (Replacement(mention.start, mention.stop, name),))
        for name in dict.fromkeys(names)
    ]
