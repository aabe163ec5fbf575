"""Reduces the code that an agent sends to what is new in it.

It may be a bare proof, some declarations, or a whole file that repeats the problem and half the
plan. What is repeated is blanked, so that Lean does not run it again and lines keep their numbers.
"""

import re
import textwrap
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from lean_mcp.engine.results import Diagnostic
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.nodes import Node, Piece, Scope
from lean_mcp.plans.plan_session import CodeRefused, PlanSession, ambient, usable
from lean_mcp.plans.script import MUTUAL, NAMESPACE, Script, ScriptCommand, flat
from lean_mcp.plans.template import Rendered


@dataclass(frozen=True)
class NewCode:
    """Commands to elaborate at a site, inside the scope that their goal was stated in."""

    script: Script
    site: int
    scope: Scope
    imports: tuple[str, ...]
    head: str = ""
    """What was put before a bare proof."""

    @property
    def declarations(self) -> list[ScriptCommand]:
        return [command for command in self.script.commands if not command.scoping]

    def piece(self, command: ScriptCommand, stop: int | None = None) -> Piece:
        """A command that stands on its own. Its needs are yet to be found."""
        script, outer = self.script, self.scope
        scoping = script.in_effect(command.start)
        opened = command.scopes[: len(command.scopes) - script.commands[0].depth]
        scope = Scope(
            opening=(*outer.opening, *map(script.whole, scoping)),
            closing=(*(f"end {name}".strip() for name in opened), *outer.closing),
            words=outer.words.union(*(c.words for c in scoping)),
        )
        text, joint = script.alone(command, stop), [] if stop else script.joint(command)
        if joint:
            stubs = (c for c in script.commands if c.block == command.block and c.stub)
            text = re.sub(r"(?m)^ +$\n", "", script.without(stubs).text(*command.extent))
        members = tuple(member.name for member in joint)
        return Piece(text=text, scope=scope, imports=self.imports, members=members)

    def placed(self, note: Diagnostic) -> Diagnostic:
        """A message at its place in what the agent sent."""
        line, before = self.sent_line(note.line), self.head.rpartition("\n")[2]
        if note.line <= self.head.count("\n"):
            return replace(note, line=1, column=1)
        shifted = line == 1 or before.isspace()
        return replace(note, line=line, column=max(note.column - shifted * len(before), 1))

    def sent_line(self, line: int) -> int:
        return max(line - self.head.count("\n"), 1)


async def read_code(
    session: PlanSession,
    plan: Plan,
    text: str,
    goal: Node | None,
    site: int,
    imports: tuple[str, ...] = (),
) -> NewCode:
    scope = goal.statement.scope if goal and goal.site == site else Scope()
    # Syntax can depend on definitions, but not on lemmas.
    named = (n for n in usable(plan, site, []) if any(word in text for word in n.words))
    names = [*ambient(plan, site, []), *(n.name for n in named if n.kind == "definition")]
    names += goal.statement.needs if goal and goal.site == site else ()
    context = session.context(plan, site, names, imports)
    context.enter(scope)

    script, head = await session.script(context, text), ""
    if added := [m for m in script.imports if m not in imports and _is_new_import(session, m)]:
        return await read_code(session, plan, text, goal, site, (*imports, *added))
    bare = script.broken and not any(command.name for command in script.commands)
    if bare and goal and goal.kind != "definition":
        head, script = await _as_proof(session, context, goal, text)
    if repeated := list(_repeated_scoping(session, script, site, scope)):
        script = await session.script(context, script.without(repeated).text())
    return NewCode(script.without([]), site, scope, imports, head)


def _is_new_import(session: PlanSession, module: str) -> bool:
    given = session.template.script.imports
    in_mathlib = module.split(".")[0] in ("Mathlib", "Batteries", "Aesop", "Lean", "Std")
    return module not in given and not ("Mathlib" in given and in_mathlib)


async def _as_proof(
    session: PlanSession, context: Rendered, goal: Node, text: str
) -> tuple[str, Script]:
    """Tactics if they parse as such, else a term. If neither does, tactics are the better guess."""
    statement = goal.statement.text
    if goal.kind == "answer":
        command = next(
            c
            for c in session.template.sites[goal.site]
            if session.template.script.whole(c) == statement
        )
        if command.kind == MUTUAL:
            raise CodeRefused(
                f"{goal.name} is a `mutual` block of definitions. Send the whole block."
            )
        statement = session.template.script.text(command.start, command.body).rstrip()
    text = textwrap.dedent(text).rstrip()
    first = text.split(maxsplit=1)[0]
    block = textwrap.indent(text, "  ").removeprefix("  ")
    tactics, term = (f"{statement} := by\n  ", block), (f"{statement} := ", text)
    cases = (f"{statement}\n  ", block)
    forms = {"by": [term], ":=": [(f"{statement} ", text)], "|": [cases], "where": [cases]}
    scripts = []
    for head, proof in forms.get(first, [tactics, term]):
        scripts.append((head, await session.script(context, head + proof)))
        if not scripts[-1][1].broken:
            return scripts[-1]
    return scripts[0]


def _repeated_scoping(
    session: PlanSession, script: Script, site: int, scope: Scope
) -> Iterator[ScriptCommand]:
    """A second `namespace A` would mean `A.A`, and a second `universe u` is an error."""
    problem = session.template.script
    around = problem.in_effect(session.template.sites[site][0].start)
    given = [*map(problem.whole, around), *scope.opening]
    known = set(map(flat, given))
    ends = {text.split()[-1] for text in given if text.split()[0] == "end"}
    for i, command in enumerate(script.commands):
        key = script.key(command)
        if command.scoping and key in known:
            if command.kind == NAMESPACE and key.split()[-1] not in ends:
                yield command
                yield from [c for c in script.commands[i:] if len(c.scopes) <= command.depth][:1]
            elif command.depth == len(command.scopes):
                yield command


def stages(session: PlanSession, code: NewCode) -> list[tuple[int, range]]:
    """The site of each part of the code that must be taken by itself, and its bytes.

    A file may work on several of the problem's theorems, with other text between them. And the
    lemmas that use an answer can only be stated once it is in the plan.
    """
    template, script = session.template, code.script
    roots = {
        template.script.key(command, command.body): (site, command)
        for site, commands in enumerate(template.sites)
        for command in commands
    }
    found: list[tuple[int, range]] = []
    start, joinable = 0, False
    for command in code.declarations:
        if root := roots.get(script.key(command, command.body)):
            if joinable and found[-1][0] == root[0]:
                start = found.pop()[1].start
            found.append((root[0], range(start, command.extent[1])))
            start, joinable = command.extent[1], root[1].role == "theorem"
    if joinable and found[-1][0] == code.site:
        start = found.pop()[1].start
    return [*found, (code.site, range(start, len(script.data)))]


def unlifted(session: PlanSession, plan: Plan, goal: Node | None) -> set[str]:
    """The roots that the problem has begun to prove, and that have no sketch or are the goal."""
    problem, begun = session.locked.problem, set()
    for command, i in session.template.items.items():
        name = command.name or problem.items[i].name
        sketched = any(map(plan.is_live, plan.steps.get(name, ()))) and not (
            goal and goal.name == name
        )
        if not (command.stub or problem.is_open(i) or sketched or name in plan.proofs):
            begun.add(session.template.script.key(command))
    return begun


def only_new(
    session: PlanSession, plan: Plan, code: NewCode, part: range, wanted: Set[str]
) -> NewCode:
    """Only the declarations in `part` that neither the problem nor the plan has already.

    `wanted` has the keys of those that count as new even so.
    """
    script, problem = code.script, session.template.script
    given = {problem.key(command) for command in problem.commands if not command.scoping}
    blocks = {flat(problem.text(*command.extent)) for command in problem.commands if command.block}
    alive = [node for node in plan.nodes.values() if node.name not in plan.dead]
    nameless = {flat(node.statement.text) for node in alive if node.kind == "definition"}

    def is_new(command: ScriptCommand) -> bool:
        if command.start not in part or command.idle:
            return False
        if script.key(command) in wanted:
            return True
        node, piece = plan.nodes.get(command.name), code.piece(command)
        # A root's proof in a block of the problem counts only once it has been checked.
        unchecked = command.block and node and flat(script.text(*command.extent)) not in blocks
        if script.key(command) in given and not unchecked:
            return False
        if node is None or node.name in plan.dead:
            return bool(command.name) or flat(piece.text) not in nameless
        if node.kind != "lemma":
            return not flat(node.assumed.text).endswith(script.key(command))
        if command.stub:
            piece, known = code.piece(command, command.body), [node.statement]
        else:
            known = [step for step in node.steps if plan.is_live(step)]
        return not any((old.text, old.scope) == (piece.text, piece.scope) for old in known)

    if script.broken and not code.declarations:
        return code  # Lean has the words for this.
    new = [command for command in code.declarations if is_new(command)]
    if script.broken:
        return replace(code, script=script.without(set(code.declarations) - set(new)))
    lines = [script.line(command.start) for command in new]
    for command, line, before in zip(new, lines, [0, *lines], strict=False):
        if line == before:
            raise CodeRefused(f"line {line}: start each declaration on a line of its own")
        if command.local:
            raise CodeRefused(
                f"line {line}: a plan cannot keep a `local` declaration. Drop `local`."
            )
        if any(
            len(c.scopes) < script.commands[0].depth
            for c in script.commands
            if c.start < command.start
        ):
            raise CodeRefused(
                f"line {line} comes after the `end` of a scope that the code did not open"
            )
    end = new[-1].start if new else -1
    rest = [c for c in script.commands if c.start > end or not (c.scoping or c in new)]
    return replace(code, script=script.without(rest))
