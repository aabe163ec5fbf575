"""What one call of `lean_plan` works with: the problem's template, its stored plan, and Lean."""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cachetools import LRUCache

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.exporting import ExportOptions, ExportText, ParseCommands
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.plans.graph import Plan, reachable
from lean_mcp.plans.nodes import Node, Piece
from lean_mcp.plans.plan_store import PlanStore
from lean_mcp.plans.script import MUTUAL, Script, flat
from lean_mcp.plans.shapes import Shapes
from lean_mcp.plans.template import ProblemTemplate, Rendered
from lean_mcp.problems import statements
from lean_mcp.store.database import Locked
from safeverify import legality
from safeverify.worker_export import Export

_TEMPLATES: LRUCache[object, ProblemTemplate] = LRUCache(64)
"""By what a template is made from, as a lock can be renewed and a store replaced."""


class CodeRefused(LeanMcpError):
    """The plan does not take this. Lines count from the start of the agent's code."""

    def __init__(self, *reasons: str, errors: Sequence[Diagnostic] = ()) -> None:
        super().__init__("\n".join([*reasons, *(error.text for error in errors)]))
        self.reasons = reasons
        self.errors = errors

    @property
    def summary(self) -> str:
        """The first reason, without the hypotheses of any goal in it."""
        first, *rest = (self.reasons[0] if self.reasons else self.errors[0].text).split("\n")
        targets = [line for line in rest if line.startswith("⊢")]
        return flat(" ".join([first, *(targets[:1] or rest)]))


def last_part(name: str) -> str:
    return name.rpartition(".")[2].strip("«»")


async def _script(ws: Workspace, source: Source, code: str | None, timeout: float | None) -> Script:
    async def read(text: str) -> Script:
        where, own = (replace(source, text=text), None) if code is None else (source, text)
        return Script.of(text, await ws.engine.call(ParseCommands(own), where, timeout))

    script = await read(source.text if code is None else code)
    if any(command.kind == MUTUAL for command in script.commands):
        return script.with_members(await read(script.unwrapped()))
    return script


@dataclass(frozen=True)
class PlanSession:
    ws: Workspace
    locked: Locked
    template: ProblemTemplate
    store: PlanStore
    path: Path | None
    timeout: float | None

    @classmethod
    async def open(cls, ws: Workspace, problem: str, timeout: float | None) -> "PlanSession":
        """The first use gives the plan its roots."""
        locked = await statements.find(ws, problem)
        path = ws.project.context_file(locked.context)
        stated = locked.problem
        key = (weakref.ref(ws), problem, stated.source, stated.chosen, stated.export.format)
        if (template := _TEMPLATES.get(key)) is None:
            script = await _script(ws, Source(locked.problem.source, path), None, timeout)
            template = _TEMPLATES[key] = ProblemTemplate(locked.problem, script)
        session = cls(ws, locked, template, PlanStore(ws.store, problem), path, timeout)
        if session._lacks_roots(session.store.load()):
            session.store.change(lambda plan: plan.with_nodes(*session._new_roots(plan)))
        return session

    def _lacks_roots(self, plan: Plan) -> bool:
        lemmas = {name for name, node in plan.nodes.items() if node.kind == "lemma"}
        return not plan.nodes or any(c.block and c.name not in lemmas for c in self.template.items)

    def _new_roots(self, plan: Plan) -> Iterable[Node]:
        """A stored plan may have a whole `mutual` block as one answer."""
        for root in self._roots():
            old = plan.nodes.get(root.name)
            if old is None or (old.root and old.kind != root.kind):
                yield root

    def _roots(self) -> Iterable[Node]:
        template, items = self.template, self.locked.problem.items
        shapes, roots = Shapes(self.locked.problem.export), set(template.items.values())
        # A block of definitions is one root.
        owners = {items[i].command: c.name for c, i in template.items.items() if c.kind == MUTUAL}
        names = {i: owners.get(items[i].command, items[i].name) for i in roots}
        for site, commands in enumerate(template.sites):
            for command in commands:
                i, lemma = template.items[command], command.role == "theorem"
                text = template.script.alone(command, command.body if lemma else None)
                used = reachable(items[i].statement_uses, lambda j: items[j].statement_uses)
                found = (names.get(j) or owners.get(items[j].command) for j in used)
                needs = tuple(dict.fromkeys(name for name in found if name and name != names[i]))
                parts = [x for x in items if x.stated and owners.get(x.command) == names[i]]
                yield Node(
                    name=names[i],
                    kind="lemma" if lemma else "answer",
                    statement=Piece(text=text, needs=needs),
                    signature=flat(items[i].shown) if lemma else "",
                    claim=template.script.claim(command),
                    root=True,
                    site=site,
                    words=tuple({last_part(x.name): None for x in (items[i], *parts)}),
                    ambient=command.attributes
                    or template.script.key(command).startswith("instance"),
                    shape=shapes.of(i)[0] if lemma else "",
                )

    def context(
        self, plan: Plan, site: int, names: Iterable[str], imports: Iterable[str] = ()
    ) -> Rendered:
        """The problem up to a site, and these nodes. No lemma comes with its proof."""
        earlier = [root for root in plan.roots if plan.nodes[root].site < site]
        pieces = {name: plan.nodes[name].assumed for name in plan.in_order([*earlier, *names])}
        return self.template.render(plan.nodes, pieces, site, imports)

    def source(self, context: Rendered, code: str = "") -> Source:
        return Source(context.text + code, self.path, hidden_lines=context.lines)

    def goal_source(self, plan: Plan, goal: str, lemmas: Iterable[str] = ()) -> Source:
        """A text that ends with the goal, unproved, for a worker to keep."""
        node = plan.nodes[goal]
        names = [*ambient(plan, node.site, [goal]), *lemmas, *node.statement.needs]
        context = self.context(plan, node.site, names, node.statement.imports)
        code = node.with_proof("by\n  sorry").in_scope
        return replace(self.source(context, code), document=f"plan {self.locked.name} {goal}")

    async def script(self, context: Rendered, code: str) -> Script:
        return await _script(self.ws, self.source(context), code, self.timeout)

    async def export(self, source: Source) -> tuple[Export, list[Diagnostic]]:
        """Elaborates afresh, in a worker that is not trusted. The errors come apart."""
        options = ExportOptions(
            problem=True,  # For what each declaration uses.
            own_folders=[str(folder) for folder in self.ws.project.own_lib_dirs],
            watched=legality.WATCHED,
            pinned=self.locked.pinned,
        )
        request = ExportText(options, resume=self.ws.settings.reuse)
        reply = await self.ws.engine.call(request, source, self.timeout, role="submission")
        errors = [n.diagnostic() for n in reply.messages if n.severity == "error" and not n.sorry]
        return reply.export, errors


def usable(plan: Plan, site: int, declared: Iterable[str]) -> list[Node]:
    """What code at a site can be given, if it declares these nodes itself."""
    barred = plan.stated_with(declared)
    return [n for n in plan.nodes.values() if n.site <= site and n.name not in barred]


def ambient(plan: Plan, site: int, declared: Sequence[str]) -> list[str]:
    """What such code gets without naming it. A simp lemma must not help to prove its own parts."""

    def independent(node: Node) -> bool:
        below = reachable(plan.goals_in([node.name]), lambda goal: plan.children.get(goal, ()))
        return node.name not in plan.dead and not any(plan.goal_of[n] in below for n in declared)

    return [
        node.name for node in usable(plan, site, declared) if node.ambient and independent(node)
    ]
