"""The part of a file's scope that a declaration needs, and the text that opens it elsewhere."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lean_mcp.api.refactoring.meanings import Parts, is_under, meaning
from lean_mcp.api.refactoring.project_files import LeanFile
from lean_mcp.engine.operations.refactoring import CommandNames, NameUse, VariableBinder
from lean_mcp.project.header import name_parts

_SCOPE_KINDS = ("open", "variable", "universe", "set_option", "include", "omit")


@dataclass
class MovedScope:
    lines: list[str] = field(default_factory=list)
    """The commands that open it, in order."""
    settings: list[str] = field(default_factory=list)
    """Those of the lines that open no namespace."""
    ends: list[str] = field(default_factory=list)
    mentions: list[NameUse] = field(default_factory=list)
    copied: list[CommandNames] = field(default_factory=list)
    """The local notation and attributes among the lines."""
    leaks: bool = False
    """Some of it would outlast its `ends`."""

    def export(self) -> None:
        """Makes a `module` pass it on, as any other file does."""
        section = "@[expose] public section"
        self.lines.insert(0, section)
        self.settings.append(section)
        self.ends.append("end")
        self.leaks = False


def in_force(commands: Sequence[CommandNames]) -> list[tuple[CommandNames, list[str]]]:
    """The commands that still shape the scope after these, each with the scopes that it opened."""
    found: list[tuple[CommandNames, int]] = []
    scopes: list[str] = []
    for command in commands:
        depth, scopes = len(scopes), command.scopes
        if len(scopes) < depth:
            found = [(c, at) for c, at in found if at + (len(c.scopes) > at) <= len(scopes)]
        elif len(scopes) > depth or command.kind in _SCOPE_KINDS or command.local:
            found.append((command, depth))
    stops = [*(at for _, at in found[1:]), len(scopes)][: len(found)]
    return [(c, scopes[at:stop]) for (c, at), stop in zip(found, stops, strict=True)]


def ends_of(commands: Sequence[CommandNames]) -> list[str]:
    """What closes every scope that is open after these."""
    return [_end(opened) for _, opened in reversed(in_force(commands)) if opened]


def text_of(file: LeanFile, command: CommandNames) -> str:
    return file.data[command.first : command.stop].decode()


def scope_for(
    file: LeanFile, earlier: Sequence[CommandNames], moved: CommandNames, *, generous: bool
) -> MovedScope:
    """With `generous`, it also has the `open`s and local attributes that leave no trace in it."""
    own = {constant.name for constant in moved.declared}
    used = {name_parts(c.name) for c in (*moved.needs, *moved.declared) if c.name not in own}
    used |= {meaning(m) for m in moved.mentions or () if m.name and m.name not in own}
    forces = in_force(earlier)
    words = _words(text_of(file, moved)).union(
        *(_words(text_of(file, command)) for command, _ in forces if command.kind == "include")
    )
    binders = [binder for command, _ in forces for binder in command.binders]
    kept = _needed_binders(file, binders, words)
    words |= {word for binder in kept for word in _words(_slice(file, binder))}
    dropped = {name for binder in binders if binder not in kept for name in binder.binds}
    mentioned = (m for c, _ in forces for m in c.mentions or () if any(_holds(b, m) for b in kept))
    used |= {meaning(mention) for mention in mentioned if mention.name}
    declared = [name_parts(c.name) for command in earlier for c in command.declared]
    scope = MovedScope()
    for command, opened in forces:
        text, mentions = text_of(file, command), command.mentions or []
        if opened:
            if text.startswith("section"):  # All that follows is closed at once.
                continue
            whole = command.kind != "namespace" or command.scopes[-len(opened) :] == opened
            scope.lines.append(text if whole else f"namespace {'.'.join(opened)}")
            scope.ends.insert(0, _end(opened))
            scope.settings += [text] if command.kind != "namespace" else []
            continue
        if command.kind == "variable":
            mine = [binder for binder in command.binders if binder in kept]
            text = f"variable {' '.join(_slice(file, b) for b in mine)}" if mine else ""
            mentions = [m for m in mentions if any(_holds(binder, m) for binder in mine)]
        elif command.kind == "universe":
            text = "" if words.isdisjoint(_words(text) - {"universe"}) else text
        elif command.kind == "omit":
            text = text if dropped.isdisjoint(_words(text)) else ""
        elif command.kind not in _SCOPE_KINDS or command.kind == "open":
            named = [meaning(m) for m in mentions if m.name]
            foreign = not any(is_under(name, prefix) for prefix in named for name in declared)
            if not (generous and foreign):
                text = _needed_part(file, command, used)
        if text:
            scope.lines.append(text)
            scope.settings.append(text)
            scope.mentions += mentions
            scope.copied += [command] if command.local else []
            scope.leaks |= not scope.ends
    return scope


def _needed_part(file: LeanFile, command: CommandNames, used: set[Parts]) -> str:
    """Of an `open`, or of local notation or attributes."""

    def matters(prefix: Parts) -> bool:
        return any(is_under(name, prefix) for name in used)

    mentions = [mention for mention in command.mentions or () if mention.name]
    if mentions and all(mention.kind == "namespace" for mention in mentions):
        if not (kept := [m for m in mentions if matters(meaning(m))]):
            return ""
        names = (file.data[m.start : m.stop].decode() for m in kept)
        start, rest = file.data[command.first : mentions[0].start], mentions[-1].stop
        return start.decode() + " ".join(names) + file.data[rest : command.stop].decode()
    named = [name_parts(constant.name) for constant in command.declared]
    named = named or [meaning(m) for m in mentions if m.kind != "namespace"]
    return text_of(file, command) if not named or any(map(matters, named)) else ""


def _needed_binders(
    file: LeanFile, binders: list[VariableBinder], words: set[str]
) -> list[VariableBinder]:
    """Those that the words name, those that these name, and the instances that are about them."""
    variables = {name for binder in binders for name in binder.binds}
    kept: list[VariableBinder] = []
    while True:
        words = words.union(*(_words(_slice(file, binder)) for binder in kept))
        more = [
            binder
            for binder in binders
            if not words.isdisjoint(binder.binds or ([] if binder.instance else words))
            or (
                binder.instance
                and _words(_slice(file, binder)) & variables - {*binder.binds} <= words
            )
        ]
        if more == kept:
            return kept
        kept = more


def _holds(binder: VariableBinder, mention: NameUse) -> bool:
    return binder.span[0] <= mention.start < binder.span[1]


def _slice(file: LeanFile, binder: VariableBinder) -> str:
    return file.data[slice(*binder.span)].decode()


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w'!?]+", text))


def _end(opened: Iterable[str]) -> str:
    return f"end {'.'.join(opened)}".strip()
