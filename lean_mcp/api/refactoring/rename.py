"""Renames a declaration, file by file from the lowest up.

Each name in a command that has the old or the new word is a *site*, with the meaning that it must
have afterwards. A site that Lean then resolves otherwise gets its next spelling, while it has one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from msgspec.structs import replace

from lean_mcp.api.refactoring.meanings import (
    Parts,
    captured,
    changed_declaration,
    is_under,
    meaning,
    meanings,
    new_error,
    same_meaning,
)
from lean_mcp.api.refactoring.project_files import LeanFile, ProjectFiles, Refused, word_pattern
from lean_mcp.api.refactoring.proposal import ProposedTexts, WouldBreak
from lean_mcp.api.refactoring.spellings import ROOT, Respelling, Spelling, quoted
from lean_mcp.api.refactoring.subject import Subject, read_names, require_visible_uses
from lean_mcp.api.refactoring.text_edits import EditedText, Replacement, line_of, realigned
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.refactoring import CommandNames, FileNames, NameUse, ReadNames
from lean_mcp.project.header import name_parts

_MOST_ROUNDS = 12


@dataclass(eq=False)
class _Site:
    mention: NameUse
    expected: set[Parts]
    """Empty if Lean does not say what it means."""
    spellings: list[Spelling]
    """The first is the one in use."""

    def advance(self) -> bool:
        if len(self.spellings) > 1:
            del self.spellings[0]
            return True
        return False


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if items[8:] else "")


def _projection(parent: Parts) -> str:
    """The field that `extends` makes."""
    return f"to{parent[-1]}"


def _unresolved(file: LeanFile, command: CommandNames, later: NameUse) -> dict[str, str]:
    """The plain words before a mention that Lean never elaborated, each with its kind.

    In a macro, any of them may bind a variable.
    """
    earlier = (m for m in command.mentions or () if m.stop <= later.start and m.receiver is None)
    return {
        file.data[m.start : m.stop].decode().strip("«»"): m.kind
        for m in sorted(earlier, key=lambda m: m.kind == "unknown")
        if m.kind in ("guess", "unknown")
    }


def _mentions(file: LeanFile, command: CommandNames) -> Iterator[NameUse]:
    """Without a guess at a word that the command seems to bind, as in `` `(∃ x, p x) ``."""
    for m in command.mentions or ():
        word = file.data[m.start : m.stop].decode().strip("«»")
        bound = m.kind == "guess" and _unresolved(file, command, m).get(word) == "unknown"
        yield replace(m, kind="unknown", name="", module=None) if bound else m


class _CommandRewrite:
    def __init__(self, file: LeanFile, before: CommandNames, sites: list[_Site]) -> None:
        self._file, self._before, self.sites = file, before, sites
        self._realigns = False
        self._plain_error: str | None = None
        """The last one that is not about a `_root_`, which is only tried as a last resort."""

    def edits(self) -> list[Replacement]:
        # Of two calls that open at one place, that of the later name is the outer one.
        edits = [edit for site in reversed(self.sites) for edit in site.spellings[0].edits]
        return [*self._alignment(edits), *edits] if self._realigns else edits

    def passes(self, after: CommandNames, text: EditedText) -> bool:
        """False if it has other edits to try. Raises `WouldBreak` if it has none."""
        file, before, now = self._file, self._before, meanings(after)
        found = {s: now.get(s.spellings[0].stop(text, s.mention), set()) for s in self.sites}
        wrong = [s for s in self.sites if s.expected and not same_meaning(s.expected, found[s])]
        error = new_error(file.name, before, after)
        if error and not (ROOT in error and self._plain_error):
            self._plain_error = error
        error = error and self._plain_error
        if not (wrong or (fault := error or changed_declaration(file, before, after))):
            return True
        if not self._realigns and self._alignment(self.edits()):
            self._realigns = True
            return False
        # After one error, Lean may not come to the later names.
        misread = [site for site in wrong if found[site]]
        unknown = [site for site in self.sites if not site.expected]
        for sites in (misread, wrong, unknown):
            if [site for site in sites if site.advance()]:
                return False
        if site := next(iter(misread or ([] if error else wrong)), None):
            raise WouldBreak(
                error or captured(file, site.mention.start, site.expected, found[site])
            )
        raise WouldBreak(error or fault or "")

    def _alignment(self, edits: list[Replacement]) -> list[Replacement]:
        return [*realigned(self._file.data, edits, self._before.stop)]


class Renaming:
    def __init__(
        self, ws: Workspace, files: ProjectFiles, subject: Subject, new: list[str]
    ) -> None:
        """`new` has the components of the full name, as they are to be written."""
        self._ws, self._files, self._subject = ws, files, subject
        self._old, self._new = subject.name, name_parts(".".join(new))
        self._respelling = Respelling(self._old, new)
        self._affected = files.above(subject.file)
        alike = sorted([subject.constant.name, ".".join(new)], key=lambda n: -len(name_parts(n)))
        to_parent = [_projection(self._old), _projection(self._new)] * subject.constant.is_type
        self._request = ReadNames([self._old[-1], self._new[-1], *to_parent], alike=alike)
        self._projections: set[Parts] = set()
        """Those to it from the structures that extend it."""
        self._staying: list[Parts] = []
        self._derived: list[str] = []
        """Lean makes these names from the old one, as for an instance or by `to_additive`."""

    async def checked(self) -> ProposedTexts:
        subject, words = self._subject, self._request.words
        if self._new == self._old:
            raise Refused(f"`{subject.constant.name}` has that name already.")
        holders = [file for file in self._affected if file.has(words) and self._sees_it(file)]
        before = {file: await read_names(self._ws, file, self._request) for file in holders}
        others: list[Parts] = []
        for file, names in before.items():
            require_visible_uses(file, names, self._old[-1])
            for command in names.commands:
                declared = [name_parts(constant.name) for constant in command.declared]
                if self._new in declared:
                    place = f"{file.name}:{line_of(file.data, command.first)}"
                    raise Refused(f"`{'.'.join(self._new)}` is declared already, at {place}.")
                self._projections |= self._projections_of(command)
                if (file, command.first) != (subject.file, subject.command.first):
                    others += (n for n in declared if is_under(n[:-1], self._old))
        self._staying = [] if subject.constant.is_type else others
        proposal = await ProposedTexts.open(self._ws, self._files, [subject.file])
        left: list[str] = []
        for file, names in before.items():
            left += self._as_text(file, names, await self._rewrite(proposal, file, names))
            if subject.file is file and file not in proposal.changed:
                raise Refused(
                    f"Lean made up the name `{subject.constant.name}`, so it is not in the text."
                )
        await proposal.finish(self._request.alike)
        proposal.notes += self._notes(before, len(others), left)
        return proposal

    def _notes(
        self, before: dict[LeanFile, FileNames], others: int, left: list[str]
    ) -> Iterator[str]:
        if others:
            verb = "followed it" if self._subject.constant.is_type else "kept their names"
            yield f"the declarations in its namespace {verb} ({others})"
        commands = (command for names in before.values() for command in names.commands)
        # Also a structure that extends its own, or a later `deriving instance`.
        if any(c.is_type for c in self._subject.command.declared) and any(
            command.derives and command.mentions for command in commands
        ):
            yield "derived instances that spell the name, such as Repr or ToJson, use the new one"
        if derived := [f"`{name}`" for name in self._derived]:
            yield f"what Lean names after it has a new name too: {_some(derived)}"
        if left:
            yield f"`{self._old[-1]}` stays as text at {_some(left)}"

    def _sees_it(self, file: LeanFile) -> bool:
        if not self._subject.constant.private or self._subject.constant.is_type:
            return True
        return file is self._subject.file or any(i.all for i in file.header.imports)

    def _follows(self, mention: NameUse) -> bool:
        """Whether what it means gets a new name."""
        name, subject = meaning(mention), self._subject
        if not is_under(name, self._old) or any(is_under(name, kept) for kept in self._staying):
            return False
        if mention.kind == "namespace":
            return subject.constant.is_type
        if mention.module == subject.constant.module:
            return True
        home = self._files.of_module(mention.module)
        in_library = home is None and mention.kind != "binder" and not self._is_script(mention)
        return name != self._old and not in_library and (home is None or home in self._affected)

    def _is_script(self, mention: NameUse) -> bool:
        """Whether it is declared in a file that is no module."""
        return not self._ws.project.has_module(mention.module or "")

    def _projections_of(self, command: CommandNames) -> set[Parts]:
        """A field that is written out keeps its name."""
        mentions = command.mentions or ()
        if not any(meaning(mention) == self._old for mention in mentions):
            return set()
        declared = {name_parts(constant.name) for constant in command.declared}
        made = declared - {meaning(m) for m in mentions if m.kind == "binder"}
        return {n for n in made if n[-1] == _projection(self._old) and n[:-1] in declared}

    def _sites(self, file: LeanFile, command: CommandNames) -> Iterator[_Site]:
        ordered = sorted(_mentions(file, command), key=lambda m: (m.stop, m.kind != "binder"))
        for _, group in groupby(ordered, key=lambda mention: mention.stop):
            mentions = list(group)
            renamed = [mention for mention in mentions if self._follows(mention)]
            mention = (renamed or mentions)[0]
            written = file.data[mention.start : mention.stop].decode()
            expected = {self._new + meaning(m)[len(self._old) :] for m in renamed}
            if not (renamed and mention.abbreviation):
                expected |= {meaning(m) for m in mentions if m not in renamed}
            if mention.kind == "unknown":
                yield _Site(mention, set(), self._respelling.of_unknown(mention, written))
            elif made := next((m for m in mentions if meaning(m) in self._projections), None):
                yield self._projection_site(file, command, made)
            elif renamed:
                spellings = self._respelling.of_renamed(mention, file.data, command)
                if mention.kind == "guess" and self._new[-1] in _unresolved(file, command, mention):
                    # Lean would not tell us if a variable captured it.
                    spellings = [s for s in spellings if s.edits and "." in s.edits[0].text]
                yield _Site(mention, expected, spellings or [Spelling()])
            else:
                yield _Site(mention, expected, self._respelling.of_bystander(mention, written))

    def _projection_site(self, file: LeanFile, command: CommandNames, mention: NameUse) -> _Site:
        old = meaning(mention)
        new = (*old[:-1], _projection(self._new))
        spellings = Respelling(old, quoted(new)).of_renamed(mention, file.data, command)
        expected = self._new + new[len(self._old) :] if self._follows(mention) else new
        return _Site(mention, {expected}, spellings)

    async def _rewrite(
        self, proposal: ProposedTexts, file: LeanFile, before: FileNames
    ) -> EditedText:
        commands = [_CommandRewrite(file, c, [*self._sites(file, c)]) for c in before.commands]
        for _ in range(_MOST_ROUNDS):
            text = EditedText(file.data, (edit for c in commands for edit in c.edits()))
            after = (await proposal.read(file, text, self._request)).commands
            settled = True
            for command, was, now in zip(commands, before.commands, after, strict=False):
                if text.stop_of(was.first) > now.stop and not settled:
                    break  # The text no longer falls into the same commands.
                try:
                    settled &= command.passes(now, text)
                except WouldBreak:
                    if settled:
                        raise
                # What follows a failed declaration fails for that reason.
                if not settled and not (now.parsed and len(now.declared) == len(was.declared)):
                    break
            if settled and len(after) == len(commands):
                kept = {constant.name for command in after for constant in command.declared}
                gone = (d.name for c in before.commands for d in c.declared if d.name not in kept)
                self._derived += (n for n in gone if not is_under(name_parts(n), self._old))
                return text
            if settled:
                break
        raise WouldBreak(f"no spelling of the new name keeps the meaning of {file.name}.")

    def _as_text(self, file: LeanFile, names: FileNames, text: EditedText) -> list[str]:
        """The places of the old word in comments, in strings and where Lean did not resolve it."""
        mentions = (m for c in names.commands for m in _mentions(file, c))
        known: list[NameUse | Replacement] = [m for m in mentions if m.kind != "unknown"]
        known += text.edits
        pattern = word_pattern(self._old[-1]).pattern.encode()
        starts = (found.start() for found in re.finditer(pattern, file.data))
        loose = (
            n
            for n in starts
            if n > names.header_end and not any(m.start <= n < m.stop for m in known)
        )
        lines = sorted({line_of(file.data, start) for start in loose})
        return [f"{file.name}:{line}" for line in lines if self._old[-1] != self._new[-1]]
