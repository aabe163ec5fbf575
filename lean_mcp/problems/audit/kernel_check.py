"""Has a judge check the declarations that have changed, and compare them with their originals."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Literal

import anyio
import msgspec
from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.judges import Judge
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.built_modules import NameParts
from lean_mcp.problems.audit.declaration_graph import (
    Constant,
    DeclarationGraph,
    Vertex,
    all_uses,
    meaning_uses,
    reached,
    statement_uses,
    with_auxiliaries,
)
from lean_mcp.problems.audit.module_reader import texts_of
from lean_mcp.problems.audit.pairing import Pairing
from lean_mcp.project.header import module_name
from lean_mcp.project.trusted_libraries import in_no_library
from lean_mcp.system.process import ChildDied


class KernelOutcome(msgspec.Struct, rename="camel"):
    status: Literal["checked", "unsafeOrPartial", "native", "refused", "blocked"]
    reason: str
    is_axiom: bool
    certified: bool


class Likeness(msgspec.Struct):
    """`Match` in `Judge/Compare.lean`."""

    item: int
    """Which of the declarations that were sent it is about."""
    identical: bool
    """Term by term, apart from proofs."""
    difference: str | None = None
    """None for a statement that is equal for the kernel."""


class _Found(msgspec.Struct):
    counterpart: Likeness | None = None
    disproof: Likeness | None = None


class _JudgeReply(msgspec.Struct):
    outcomes: list[KernelOutcome] = []
    findings: list[_Found] = []
    axioms: list[list[str]] = []
    error: str = ""


@dataclass(frozen=True)
class KernelFacts:
    outcomes: dict[Vertex, KernelOutcome]
    """For the later vertices that were checked. The others are as in the earlier build."""
    likeness: dict[Vertex, Likeness | None]
    """For the earlier vertices that were compared."""
    disproofs: dict[Vertex, tuple[Vertex, bool]]
    """For those that have a `NAME.disproof`: that, and whether it states the negation."""
    library_axioms: dict[Constant, list[str]]


def needing_check(now: DeclarationGraph, pairing: Pairing) -> set[Vertex]:
    """All but those that were checked before, on top of the same statements and definitions."""
    restated = {vertex: [True] for vertex in now.vertices if not pairing.same_statement(vertex)}
    unlike = now.spread(restated, statement_uses)
    constants = {member for vertex in unlike for member in vertex.members}
    found, later = set(unlike), set[Constant]()
    for vertex in reversed(now.vertices):
        # An old proof in a new order could close a circle.
        later.update(vertex.members)
        early = not (later.isdisjoint(vertex.proof) and later.isdisjoint(vertex.statement))
        if (
            vertex in found
            or early
            or not constants.isdisjoint(vertex.proof)
            or not pairing.same_proof(vertex)
        ):
            found.add(vertex)
    return found


async def check_changes(
    ws: Workspace,
    before: DeclarationGraph,
    now: DeclarationGraph,
    pairing: Pairing,
    compared: Collection[Vertex],
    library: Iterable[Constant],
) -> KernelFacts:
    """`compared` are earlier vertices with counterparts. Raises `LeanMcpError` for no answer."""
    checked, constants = await run_sync(needing_check, now, pairing), list(library)
    imports = before.build.libraries | now.build.libraries
    gone = set(in_no_library(ws.project, imports))
    modules = frozenset(module for module in imports if module_name(module) not in gone)
    for with_proofs in (False, True):
        question = _Question(now, pairing, checked, compared, with_proofs=with_proofs)
        request = await run_sync(question.encoded, constants, ws.settings.allow_bv_decide)
        facts = question.facts(await _ask(ws, modules, request, len(checked)), constants)
        # The kernel may have needed to look into a proof.
        if all(outcome.status != "refused" for outcome in facts.outcomes.values()):
            break
    return facts


async def _ask(
    ws: Workspace, modules: frozenset[tuple[str, ...]], request: bytes, checks: int
) -> _JudgeReply:
    seconds = ws.settings.build_timeout

    async def ask(judge: Judge) -> bytes:
        ws.progress(f"The judge is re-checking {checks} declarations")
        with anyio.fail_after(seconds):
            return await judge.ask(request)

    try:
        reply = msgspec.json.decode(await ws.judges.run(ask, None, modules), type=_JudgeReply)
    except TimeoutError:
        raise LeanMcpError(
            f"The kernel's re-check was stopped after {seconds:g} s (the build_timeout setting)."
        ) from None
    except ChildDied as death:
        raise LeanMcpError(f"Nothing is decided, since the judge {death}") from None
    if reply.error:
        raise LeanMcpError(f"Nothing is decided, since the build is damaged: {reply.error}")
    return reply


class _Question:
    """`Request` in `Judge/Project.lean`."""

    def __init__(
        self,
        now: DeclarationGraph,
        pairing: Pairing,
        checked: set[Vertex],
        compared: Collection[Vertex],
        *,
        with_proofs: bool,
    ) -> None:
        self._now, self._pairing, self._checked = now, pairing, checked
        self._proved = now.vertices if with_proofs else checked
        self._locked = _in_order(p for v in compared for p in with_auxiliaries(v, meaning_uses))
        mentioned = (c.vertex for vertex in self._locked for c in vertex.means if c.vertex)
        counterparts = map(pairing.counterpart.get, {*self._locked, *mentioned})
        proved = set(self._proved)
        disproofs = (v for v in now.stated if compared and v.name.endswith(".disproof"))
        roots = [*checked, *filter(None, counterparts), *disproofs]
        self._sent = _in_order(
            reached(roots, lambda v: all_uses(v) if v in proved else v.statement)
        )
        self._proved = proved
        self._numbers: dict[Constant, int] = {}
        self._names: list[NameParts] = []
        # No build can guess it, so no name that we take for a library's is one of the project's.
        self._secret = secrets.token_hex(8)

    def encoded(self, library: list[Constant], certificates: bool) -> bytes:
        self._name_members()
        texts = cache(lambda module: texts_of(self._now.build.contents[module]))
        declarations = []
        for vertex in self._sent:
            statement, proof = texts(vertex.module)[vertex.index]
            sent = {
                "statement": self._text(statement, vertex.members + vertex.statement),
                "known": vertex not in self._checked,
            }
            if proof and vertex in self._proved:
                sent["proof"] = self._text(proof, vertex.proof)
            declarations.append(sent)
        request = {
            "declarations": declarations,
            "locked": [self._text(v.built.locked, v.members + v.statement) for v in self._locked],
            "roles": [_role(vertex) for vertex in self._locked],
            "library": [*map(self._number, library)],
            "certificates": certificates,
            "names": self._names,
        }
        return msgspec.json.encode({"project": request})

    def facts(self, reply: _JudgeReply, library: list[Constant]) -> KernelFacts:
        outcomes = {}
        for vertex, outcome in zip(self._sent, reply.outcomes, strict=True):
            if vertex in self._checked and outcome.is_axiom != (vertex.built.kind == "axiom"):
                raise LeanMcpError(f"Nothing is decided, since {vertex.module} is damaged.")
            if vertex in self._checked or outcome.status == "refused":
                outcomes[vertex] = outcome
        found = [pair for pair in zip(self._locked, reply.findings, strict=True) if pair[0].stated]
        return KernelFacts(
            outcomes,
            {vertex: finding.counterpart for vertex, finding in found},
            {
                vertex: (self._sent[disproof.item], disproof.difference is None)
                for vertex, finding in found
                if (disproof := finding.disproof)
            },
            dict(zip(library, reply.axioms, strict=True)),
        )

    def _name_members(self) -> None:
        """Each constant gets a private name, which the judge's messages show as the user's.

        An earlier constant has the name of its counterpart, and one with none a name of its own.
        Modules that never meet may repeat a name. A disproof then follows the claim in its module.
        """
        taken: dict[NameParts, set[int]] = defaultdict(set)
        scopes: dict[tuple[str, NameParts], int] = {}
        for vertex in self._sent:
            name = vertex.members[0].public_parts
            first = scopes.get((vertex.module, name[:-1]), 0) if name[-1:] == ("disproof",) else 0
            used = set[int]().union(*(taken[member.public_parts] for member in vertex.members))
            scope = scopes[vertex.module, name] = next(n for n in count(first) if n not in used)
            for member in vertex.members:
                taken[member.public_parts].add(scope)
                number = self._name(member, f"{self._secret}{scope}")
                if earlier := self._pairing.earlier.get(member):
                    self._numbers[earlier] = number

    def _name(self, constant: Constant, scope: str) -> int:
        self._numbers[constant] = len(self._names)
        own = ("_private", scope, 0, *constant.public_parts)
        self._names.append(own if constant.vertex else constant.parts)
        return self._numbers[constant]

    def _number(self, constant: Constant) -> int:
        if constant in self._numbers:
            return self._numbers[constant]
        return self._name(constant, f"{self._secret}_{len(self._names)}")

    def _text(self, data: str, constants: list[Constant]) -> dict[str, object]:
        return {"data": data, "names": [*map(self._number, constants)]}


def _role(vertex: Vertex) -> dict[str, object]:
    """`Role` in `Judge/Compare.lean`."""
    search, built = "byName" if vertex.stated else "never", vertex.built
    hole = built.stated and built.whole_hole
    return {"search": search, "fixed": built.stated, "proof": built.is_proof, "hole": hole}


def _in_order(vertices: Iterable[Vertex]) -> list[Vertex]:
    return sorted(set(vertices), key=lambda vertex: vertex.position)
