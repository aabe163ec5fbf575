"""Moves a declaration to another file, with as little of its scope and imports as will do.

A proof can need what leaves no trace in it, such as a `simp` lemma that holds by `rfl`. So if the
first plan fails, a second one takes all of the scope and imports, and a third imports the old file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from msgspec.structs import replace

from lean_mcp.api.refactoring import placement
from lean_mcp.api.refactoring.import_plan import ImportPlan
from lean_mcp.api.refactoring.meanings import (
    changed_declaration,
    changed_mention,
    is_under,
    meaning,
    new_error,
)
from lean_mcp.api.refactoring.project_files import LeanFile, ProjectFiles, Refused, canonical_name
from lean_mcp.api.refactoring.proposal import ProposedTexts, WouldBreak
from lean_mcp.api.refactoring.scopes import MovedScope, scope_for
from lean_mcp.api.refactoring.subject import Subject, read_names, require_visible_uses
from lean_mcp.api.refactoring.text_edits import EditedText, Replacement, line_of
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.refactoring import CommandNames, FileNames, ReadNames
from lean_mcp.project.header import name_parts


class _Takes(IntEnum):
    LEAST = 0
    ALL_IMPORTS = 1
    OLD_FILE = 2


@dataclass
class _MovePlan:
    imports: ImportPlan
    texts: dict[LeanFile, EditedText]
    moved: Callable[[int], int]
    """Where something that stops at an offset of the declaration stops in its new file."""
    public: list[CommandNames]
    """The declarations that are private no longer."""


class Moving:
    def __init__(
        self, ws: Workspace, files: ProjectFiles, subject: Subject, target: LeanFile
    ) -> None:
        self._ws, self._files, self._subject = ws, files, subject
        self._source, self._target, self._name = subject.file, target, subject.constant.name
        declared = subject.command.declared
        names = [name_parts(constant.name) for constant in declared]
        self._tops = [n for n in names if not any(is_under(n[:-1], other) for other in names)]
        self._implicit = subject.command.attributes or any(c.is_instance for c in declared)
        """Lean can use it where nobody names it."""
        self._request = ReadNames([n[-1] for n in self._tops], [c.name for c in declared])
        self._above = [self._source] if subject.constant.private else files.above(self._source)
        """The files that can use it."""
        self._before: dict[LeanFile, FileNames] = {}

    async def checked(self) -> ProposedTexts:
        if self._subject.name not in self._tops:
            whole = next(top for top in self._tops if is_under(self._subject.name, top))
            raise Refused(f"`{self._name}` is part of `{'.'.join(whole)}`. Move that.")
        if self._target is self._source:
            raise Refused(f"`{self._name}` is in {self._source.name} already.")
        if self._subject.command.errors:
            raise Refused(
                f"`{self._name}` has an error, which hides what it needs. Fix that first."
            )
        for file in (self._source, self._target):
            await self._read(file, replace(self._request, imports=True))
        self._imports(_Takes.LEAST, self._scope(_Takes.LEAST))  # Most cycles show already.
        for file in self._above:
            if (
                file in self._before
                or file.has(self._request.words)
                or (self._implicit and file.module)
            ):
                await self._read(file, self._request)
                for word in self._request.words:
                    require_visible_uses(file, self._before[file], word)
        for file in self._roots():
            await self._read(file, self._request)
        failures = []
        for plan in self._plans():
            try:
                return await self._check(plan)
            except WouldBreak as broken:
                failures.append(broken)
        raise failures[0]

    async def _read(self, file: LeanFile, request: ReadNames) -> None:
        if file.saved is not None and file not in self._before:
            self._before[file] = await read_names(self._ws, file, request)

    @property
    def _commands(self) -> list[CommandNames]:
        return self._before[self._source].commands

    @property
    def _index(self) -> int:
        return [command.stop for command in self._commands].index(self._subject.command.stop)

    @property
    def _command(self) -> CommandNames:
        """With its mentions and its needs."""
        return self._commands[self._index]

    def _roots(self) -> list[LeanFile]:
        """Where `lake build` starts. It has to reach a new file of the same library."""
        lakefile = self._ws.project.layout.lakefile
        if lakefile is None or self._target.saved is not None:
            return []
        [(library, _), *_] = lakefile.owners(self._target.path)
        roots = (f for f in self._files.above(self._source) if f.path in lakefile.default_roots)
        return [root for root in roots if library in dict(lakefile.owners(root.path))]

    def _scope(self, takes: _Takes) -> MovedScope:
        earlier = self._commands[: self._index]
        scope = scope_for(self._source, earlier, self._command, generous=takes > _Takes.LEAST)
        if self._target.header.module and not self._source.header.module:
            scope.export()
        return scope

    def _is_own(self, name: str, module: str | None) -> bool:
        parts = name_parts(name)
        at_home = module == self._subject.constant.module
        return at_home and any(is_under(parts, top) for top in self._tops)

    def _needs(self, scope: MovedScope) -> dict[str, list[str]]:
        """The constants that it uses, by their modules. Those that it names come first."""
        mentions = (*(self._command.mentions or ()), *scope.mentions)
        used = [(m.name, m.module) for m in mentions if m.module and m.kind != "binder"]
        used += ((constant.name, constant.module) for constant in self._command.needs)
        copied = {constant.name for command in scope.copied for constant in command.declared}
        found = defaultdict(list)
        for name, module in dict.fromkeys(used):
            stays = self._declaring(name) not in (None, self._command)
            if name not in copied and (stays or not self._is_own(name, module)):
                found[module].append(name)
        return found

    def _declaring(self, name: str) -> CommandNames | None:
        """Among the commands of the old file."""
        return next((c for c in self._commands if any(d.name == name for d in c.declared)), None)

    def _first_user(self, file: LeanFile) -> int | None:
        """The index of the file's first command that needs the declaration."""
        if file not in self._above or file not in self._before:
            return None
        start = self._index + 1 if file is self._source else 0
        for index, command in [*enumerate(self._before[file].commands)][start:]:
            mentions = [m for m in command.mentions or () if m.kind != "binder"]
            opens = command.kind == "open" and any(meaning(m) in self._tops for m in mentions)
            if (
                opens
                or command.uses_subject
                or any(self._is_own(m.name, m.module) for m in mentions)
            ):
                return index
        return None

    def _imports(self, takes: _Takes, scope: MovedScope) -> ImportPlan:
        """Refuses a cycle."""
        source, target, files = self._source, self._target, self._files
        exports = {k: v for names in self._before.values() for k, v in names.exports.items()}
        plan, reasons, modules = ImportPlan(files, target, exports), {}, set()
        for module, names in self._needs(scope).items():
            home = source if module == self._subject.constant.module else files.of_module(module)
            if home and home is not target:
                listed = ", ".join(f"`{name}`" for name in names[:3]) + (", …" if names[3:] else "")
                reasons[home] = f"`{self._name}` needs {listed} of {home.name}"
                if home.module is None:
                    raise Refused(f"{reasons[home]}, which is in no library.")
                if target in plan.below(home):
                    raise _cycle(
                        f"{reasons[home]}, which imports {target.name} ({plan.chain(home, target)})"
                    )
            modules.add(canonical_name(module))
        plan.provide(target, modules, source)
        if takes >= _Takes.ALL_IMPORTS:
            plan.add(target, plan.importable_by(target, source))
        if takes >= _Takes.OLD_FILE and source.module and target not in plan.below(source):
            plan.add(target, [source.module])
        willing = [*self._roots(), *([source] if takes > _Takes.LEAST and self._implicit else [])]
        for file in (file for file in files.all if file is not target):
            index = self._first_user(file)
            if file not in plan.below(target):
                plan.add(file, [target.module or ""] * (index is not None or file in willing))
            elif index is not None:
                why = (
                    reasons.get(file)
                    or f"{target.name} imports {file.name} ({plan.chain(target, file)})"
                )
                user = self._before[file].commands[index]
                place = f"{file.name}:{line_of(file.data, user.first)}"
                raise _cycle(f"{why}, and {user.title} at {place} needs `{self._name}`")
        return plan

    def _plans(self) -> Iterator[_MovePlan]:
        """Only a cycle in the first is the reason to refuse."""
        seen = []
        for takes in _Takes:
            try:
                plan = self._plan(takes)
            except Refused:
                if takes == _Takes.LEAST:
                    raise
                continue
            if (texts := {file: text.data for file, text in plan.texts.items()}) not in seen:
                seen.append(texts)
                yield plan

    def _plan(self, takes: _Takes) -> _MovePlan:
        source, target, command = self._source, self._target, self._command
        imports = self._imports(takes, scope := self._scope(takes))
        edits: dict[LeanFile, list[Replacement]] = defaultdict(list)
        for file in dict.fromkeys([*imports.added, *([target] if target.saved is None else [])]):
            modules = imports.added.get(file, [])
            edits[file].append(placement.import_lines(file, self._before.get(file), modules))
        needed = self._needs(scope).get(self._subject.constant.module, ())
        public = [
            c for c in self._commands if any(d.private and d.name in needed for d in c.declared)
        ]
        edits[source] += (self._without_private(helper) for helper in public)
        start, stop = placement.extent(source, self._before[source], self._index)
        alone = not (self._index or self._before[source].header_end)
        edits[source].append(placement.removal(source, start, stop, alone=alone))
        inner = []
        if self._subject.constant.private and self._first_user(source) is not None:
            keyword = self._without_private(command)
            inner.append(Replacement(keyword.start - start, keyword.stop - start))
            public.append(command)
        moved = EditedText(source.data[start:stop], inner)
        # Those of the new file's commands that have seen an instance or a `simp` lemma still do.
        before = 0 if self._implicit and target in self._above else self._first_user(target)
        put = placement.insertion(
            target,
            self._before.get(target),
            moved.data.decode(),
            command.namespace,
            scope,
            before,
            apart=takes > _Takes.LEAST,
        )
        edits[target].append(put.edit)
        texts = {file: EditedText(file.data, changes) for file, changes in edits.items()}
        there = texts[target].place(put.edit) + put.offset
        return _MovePlan(imports, texts, lambda at: there + moved.stop_of(at - start), public)

    def _without_private(self, command: CommandNames) -> Replacement:
        if not command.private:
            name = next(constant.name for constant in command.declared if constant.private)
            raise Refused(
                f"`{name}` is private to {self._source.name}, and another file would need it. "
                "Make it `public` first."
            )
        return placement.without_private(self._source, command)

    async def _check(self, plan: _MovePlan) -> ProposedTexts:
        proposal = await ProposedTexts.open(self._ws, self._files, plan.texts)
        # No check of the modules reaches a file that is in no library.
        scripts = {file: EditedText(file.data, ()) for file in self._before if not file.module}
        texts, early = scripts | plan.texts, plan.imports.below(self._target)
        for file in sorted(plan.imports.order(), key=lambda file: file not in early):
            if file in texts:
                after = await proposal.read(file, texts[file], self._request)
                self._compare(plan, file, texts[file], after.commands)
        await proposal.finish()
        proposal.notes += self._notes(plan)
        return proposal

    def _compare(
        self, plan: _MovePlan, file: LeanFile, text: EditedText, after: list[CommandNames]
    ) -> None:
        """Each command that was there must mean the same, and no new one may fail."""
        *was, end = self._before[file].commands if file in self._before else [None]
        moved = self._command
        expected: dict[int, tuple[LeanFile, CommandNames, Callable[[int], int]]] = {
            text.stop_of(c.stop): (file, c, text.stop_of) for c in was if c and c is not moved
        }
        if file is self._target:
            expected[plan.moved(moved.stop)] = (self._source, moved, plan.moved)
        for now in after:
            if now is after[-1] or now.stop not in expected:
                fault = new_error(file.name, end if now is after[-1] else None, now)
            else:
                home, old, place = expected.pop(now.stop)
                fault = (
                    new_error(file.name, old, now)
                    or changed_mention(home, old, now, place)
                    or changed_declaration(home, old, now)
                    or _other_names(old, now)
                    or (None if old in plan.public else _other_visibility(old, now))
                )
            if fault:
                raise WouldBreak(fault)
        if expected:
            raise WouldBreak(f"Lean would divide {file.name} into other commands.")

    def _notes(self, plan: _MovePlan) -> Iterator[str]:
        if others := [f"`{'.'.join(top)}`" for top in self._tops if top != self._subject.name]:
            yield f"with {', '.join(others)}, of the same command"
        for file, modules in plan.imports.added.items():
            yield f"{file.name} now imports {', '.join(modules)}"
        if plan.public:
            yield f"no longer private: {', '.join(c.title for c in plan.public)}"
        lakefile, target = self._ws.project.layout.lakefile, self._target
        tops = (f for f in plan.imports.order() if lakefile and lakefile.builds_by_default(f.path))
        if not any(target in plan.imports.below(top) for top in tops):
            yield f"a plain `lake build` does not reach {target.name}"


def _cycle(why: str) -> Refused:
    return Refused(f"the imports would form a cycle. {why}.")


def _other_names(before: CommandNames, after: CommandNames) -> str | None:
    """The name that Lean gives an instance depends on the names that are taken."""
    lost = {c.name for c in before.declared} - {c.name for c in after.declared}
    return f"`{min(lost)}` would get another name. Write its name out first." if lost else None


def _other_visibility(before: CommandNames, after: CommandNames) -> str | None:
    """In a `module`, a declaration without a keyword is private."""
    was = {constant.name: constant.private for constant in before.declared}
    for constant in after.declared:
        if constant.private != was.get(constant.name, constant.private):
            return f"`{constant.name}` would become {'private' if constant.private else 'public'}."
    return None
