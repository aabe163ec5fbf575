"""Has Lean check new code against statements only, and turns it into nodes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from lean_mcp.api.hints import with_hints
from lean_mcp.plans.graph import Plan, reachable
from lean_mcp.plans.new_code import NewCode
from lean_mcp.plans.nodes import Node, Piece
from lean_mcp.plans.plan_session import CodeRefused, PlanSession, ambient, last_part, usable
from lean_mcp.plans.script import ScriptCommand, after_name, flat
from lean_mcp.plans.shapes import Shapes
from lean_mcp.plans.template import Rendered
from lean_mcp.problems.policy import policy_for
from safeverify import legality
from safeverify.foundations import NEEDS_SETTING, native_tactic
from safeverify.verdict import Policy
from safeverify.worker_export import Command, Export, Item

_INSTANCE = "Lean.Parser.Command.instance"


class InnerSorry(CodeRefused):
    """These declarations compile, but for the `sorry`s inside their proofs."""

    def __init__(self, commands: list[ScriptCommand], context: Rendered) -> None:
        names = ", ".join(command.name or "an instance" for command in commands)
        super().__init__(
            f"{names} has a sorry inside its proof. A sketch has none: state each gap as a lemma "
            "whose whole proof is `sorry`, or send the same code with action `lift`."
        )
        self.commands = commands
        self.context = context


def context_for(session: PlanSession, plan: Plan, code: NewCode) -> tuple[Rendered, list[str]]:
    """The text that the code is checked after, and the nodes that it is given."""
    declared = [c.name for c in code.declarations if c.name in plan.nodes]
    heads = {code.script.key(c, c.body) for c in code.declarations if not c.name}
    for root, i in session.template.items.items():
        if session.template.script.key(root, root.body) in heads:  # An instance with no name.
            declared.append(session.locked.problem.items[i].name)
    words = code.scope.words.union(*(command.words for command in code.script.commands))
    named = [n.name for n in usable(plan, code.site, declared) if not words.isdisjoint(n.words)]
    around = ambient(plan, code.site, declared)
    context = session.context(plan, code.site, [*around, *named], code.imports)
    context.enter(code.scope)
    return context, [*around, *named]


async def check_code(session: PlanSession, plan: Plan, code: NewCode) -> list[Node]:
    """A node for each declaration, with its one step if it has one. Raises `CodeRefused`."""
    context, given = context_for(session, plan, code)
    source = session.source(context, code.script.text())
    export, errors = await session.export(source)
    if broken := [error for error in errors if error.line <= context.lines]:
        where = context.owner(broken[0].line) or "the problem's own text"
        raise CodeRefused(f"{where} does not compile in this step's context: {broken[0].text}")
    if errors:
        hidden = context.lines
        errors = [replace(e, line=e.line - hidden, end_line=e.end_line - hidden) for e in errors]
        raise CodeRefused(
            errors=[code.placed(e) for e in await with_hints(session.ws, source, errors)]
        )
    elaborated = _Elaborated(session, code, context, export)
    if faults := list(elaborated.faults()):
        raise CodeRefused(*faults)
    if with_sorries := [c for c in code.declarations if elaborated.has_sorry(c) and not c.stub]:
        raise InnerSorry(with_sorries, context)

    nodes: list[Node] = []
    visible = [plan.nodes[name] for name in plan.in_order(given)]
    # In a block, a proof may cite an open lemma that comes after it.
    for command in sorted(code.declarations, key=lambda c: (c.extent, not c.stub)):
        node, doubtful = elaborated.node(plan, command, [*visible, *nodes])
        if doubtful and not await _compiles(session, plan, node):
            step = node.steps[0]
            step = step.model_copy(update={"needs": (*step.needs, *doubtful)})
            node = node.model_copy(update={"steps": (step,)})
        nodes.append(node)
        plan = plan.with_nodes(node)
    return nodes


async def _compiles(session: PlanSession, plan: Plan, node: Node) -> bool:
    """With only what its term uses. `simp [h]` needs `h` to exist even if it does not use it."""
    step = node.steps[0]
    context = session.context(plan, node.site, step.needs, step.imports)
    _, errors = await session.export(session.source(context, step.in_scope))
    return not errors


def _refusal(name: str, axiom: Item, policy: Policy) -> Iterator[str]:
    """The judge checks the certificates of `bv_decide` once the plan is assembled."""
    if axiom.origin == "written" or native_tactic(axiom.name) != "bv_decide":
        yield f"{name} rests on the axiom {axiom.name}, which the judge does not allow"
    elif not policy.bv_decide:
        yield f"{name} uses bv_decide, {NEEDS_SETTING}"


@dataclass(frozen=True)
class _Elaborated:
    """The export of a context and the code after it. `i` is an index into its items."""

    session: PlanSession
    code: NewCode
    context: Rendered
    export: Export

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.export)

    def _line(self, command: ScriptCommand) -> int:
        return self.context.lines + self.code.script.line(command.extent[0])

    def _exported(self, command: ScriptCommand) -> list[Command]:
        line = self._line(command)
        return [exported for exported in self.export.commands if exported.line == line]

    @cached_property
    def items(self) -> dict[ScriptCommand, list[int]]:
        """What each of the code's declarations states."""
        by_line: dict[int, list[int]] = {}
        for i, item in enumerate(self.export.items):
            if item.stated and (command := self.export.command_of(item)):
                by_line.setdefault(command.line, []).append(i)

        def own(command: ScriptCommand, i: int) -> bool:
            name = self.export.items[i].name
            names = (c.name for c in self.code.declarations if c.block == command.block)
            outer = [n for n in names if f"{name}.".startswith(f"{n}.")] if command.block else []
            return command.name == max(outer, key=len, default=command.name)

        return {
            command: [i for i in by_line.get(self._line(command), []) if own(command, i)]
            for command in self.code.declarations
        }

    def name(self, command: ScriptCommand) -> str:
        if names := [self.export.items[i].name for i in self.items[command]]:
            return command.name if command.name in names else names[0]
        text = self.code.script.key(command)
        return f"{text.split()[0]}#{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    @cached_property
    def owners(self) -> dict[int, str]:
        """The node that each item belongs to, if any."""
        owners = {i: self.name(command) for command, items in self.items.items() for i in items}
        for i, item in enumerate(self.export.items):
            command = self.export.command_of(item)
            if item.stated and command and (owner := self.context.owner(command.line)):
                owners.setdefault(i, owner)
        return owners

    def _reached(self, starts: list[int]) -> dict[int, None]:
        """Through everything but other nodes."""
        items = self.export.items
        return reachable(starts, lambda i: () if i in self.owners else items[i].uses)

    def _uses(self, command: ScriptCommand, *, statement: bool = False) -> dict[int, None]:
        items = [self.export.items[i] for i in self.items[command]]
        return self._reached(
            [j for x in items for j in (x.statement_uses if statement else x.uses)]
        )

    def has_sorry(self, command: ScriptCommand) -> bool:
        if command.block:
            items = self.export.items
            parts = (i for i in self._uses(command) if items[i].origin == "auxiliary")
            return any(items[i].has_sorry for i in (*self.items[command], *parts))
        return any(c.has_sorry for c in self._exported(command))

    def faults(self) -> Iterator[str]:
        """What the judge would hold against the assembled file."""
        problem, items = self.session.locked.problem, self.export.items
        policy = policy_for(self.session.ws.settings, self.session.locked.name)
        for violation in legality.violations(problem, self.export, policy):
            if (line := (violation.line or 0) - self.context.lines) > 0:
                yield f"line {self.code.sent_line(line)} {violation.rule}: {violation.message}"
        axioms = {problem.items[i].name for i in problem.axioms(policy.axioms)} | policy.axioms
        # A root's `where` lemmas come anew with each of its steps.
        given = (i for i in problem.stated if problem.parent(i) == i or i not in problem.targets)
        unproved = {problem.items[i].name for i in given if problem.has_sorry(i)}
        later = {problem.items[i].name for i in problem.stated}
        later -= {problem.items[i].name for i in self.session.template.items.values()}
        later -= {command.name for command in self.session.template.items}
        for command, stated in self.items.items():
            name = self.name(command)
            own = (
                items[i]
                for i in (*stated, *self._uses(command))
                if i in stated or i not in self.owners
            )
            data = command.stub or not stated or any(item.sorry_in_data for item in own)
            if command.role != "theorem" and self.has_sorry(command) and data:
                yield f"{name} has a sorry, and only a theorem can become a goal"
            if name in later:
                yield f"{name} is a name in the problem. Choose another."
            for i in [*stated, *(i for i in self._uses(command) if i not in self.owners)]:
                item = items[i]
                lacking = item.has_sorry if item.origin == "imported" else item.name in unproved
                if item.kind == "axiom" and item.name not in axioms:
                    yield from _refusal(name, item, policy)
                elif lacking and i not in self.owners:
                    yield f"{name} rests on {item.name}, which has a sorry and is no goal here"

    def _needing(
        self, plan: Plan, command: ScriptCommand, visible: list[Node], *, whole: bool
    ) -> Piece:
        """A command, or only its statement, with what its terms use and what else it may need."""
        piece = self.code.piece(command, None if whole else command.body)
        uses = self._uses(command, statement=not whole)
        used = {self.owners[i]: None for i in uses if i in self.owners}
        for node in visible:
            named = any(word in command.words and word in piece.text for word in node.words)
            named = named and whole and node.name not in plan.dead
            # What leaves no trace in a term is kept as well, if that leaves no more to prove.
            # For a statement that is only notation, which declares no name.
            wanted = named or (node.ambient and (whole or not node.words))
            free = wanted and all(g in plan.proofs or g in used for g in plan.goals_in([node.name]))
            certain = named and (node.kind != "lemma" or command.role != "theorem")
            if free or certain or not piece.scope.words.isdisjoint(node.words):
                used[node.name] = None
        used.pop(self.name(command), None)
        return piece.model_copy(update={"needs": tuple(used)})

    def node(
        self, plan: Plan, command: ScriptCommand, visible: list[Node]
    ) -> tuple[Node, list[str]]:
        """Also the open lemmas whose names its proof has, though its term does not use them."""
        name, lemma = self.name(command), command.role == "theorem"
        statement = self._needing(plan, command, visible, whole=not lemma)
        proves = lemma and not command.stub
        steps, doubtful = [], []
        if proves:
            members = self.code.script.joint(command) or [command]
            parts = [self._needing(plan, member, visible, whole=True) for member in members]
            known = (name, *parts[0].members)
            needs = {need: None for part in parts for need in part.needs if need not in known}
            steps = [parts[0].model_copy(update={"needs": tuple(needs)})]
            words = frozenset().union(*(member.words for member in members))
            named = (node.name for node in visible if not words.isdisjoint(node.words))
            doubtful = [other for other in named if other not in (*known, *needs)]
        main = [i for i in self.items[command] if self.export.items[i].name == name]
        shape, negates = self.shapes.of(main[0]) if lemma else ("", "")
        signature = flat(self.export.items[main[0]].shown) if lemma else ""
        hidden = lemma and any(text.startswith("variable") for text in statement.scope.opening)
        constructs = (x for c in self._exported(command) for x in c.constructs)
        node = Node(
            name=name,
            kind="lemma" if lemma else "definition",
            statement=statement,
            # As written shows the types of numerals, but not the section variables.
            claim=after_name(signature) if hidden else self.code.script.claim(command),
            signature=signature,
            steps=tuple(steps),
            site=self.code.site,
            words=tuple({last_part(self.export.items[i].name): None for i in self.items[command]}),
            ambient=command.attributes
            or command.role == "other"
            or any(construct.kind == _INSTANCE for construct in constructs),
            shape=shape,
            negates=negates,
        )
        return node, doubtful
