"""Asking the Lean judge (`judge/Main.lean`), and the facts that it answers with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import orjson
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from safeverify.problem import Problem
from safeverify.worker_export import Export

JUDGE_SOURCES = Path(__file__).parent / "judge"

Module = tuple[str, ...]


class Channel(Protocol):
    """A running judge that has been sent its `opening` line."""

    async def ask(self, line: bytes) -> bytes: ...


class BadData(Exception):
    """The judge could not use what the worker exported."""


class _Fact(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel)


class Checked(_Fact):
    """One submitted item. Its axioms are known only if it is `checked`."""

    name: str
    status: Literal["checked", "unsafeOrPartial", "native", "refused", "blocked"]
    reason: str
    uses: tuple[int, ...]
    submitted_axioms: tuple[int, ...]
    imported_axioms: tuple[str, ...]
    paths: tuple[tuple[str, ...], ...]


class Match(_Fact):
    item: int
    difference: str | None = None
    identical: bool


class Finding(_Fact):
    """What the submission has for one item of the problem."""

    counterpart: Match | None = None
    disproof: Match | None = None


class Facts(_Fact):
    items: tuple[Checked, ...]
    findings: tuple[Finding, ...]
    answered: tuple[tuple[Finding, ...], ...]
    inherited_axioms: tuple[str, ...]
    certified: tuple[int | str, ...]
    """If asked for: the axioms that a certificate proves, as items or as imported names."""


def modules_for(*exports: Export) -> frozenset[Module]:
    """What the judge must import. No name may lead out of its search path."""
    modules = frozenset(module for export in exports for module in export.trusted)
    for module in modules:
        if not module or any(
            part in ("", ".", "..") or set(part) & set("/\\\0") for part in module
        ):
            raise BadData(f"{'.'.join(module)!r} is not a module name")
    return modules


def opening(modules: frozenset[Module]) -> bytes:
    return orjson.dumps(sorted(modules))


def request(
    problem: Problem, submission: str, answered: Sequence[Problem] = (), *, bv_decide: bool = False
) -> bytes:
    locked, *variants = ({"data": p.export.data, "roles": p.roles} for p in (problem, *answered))
    return orjson.dumps(
        {"problem": locked, "answered": variants, "submission": submission, "bvDecide": bv_decide}
    )


async def gather(
    judge: Channel,
    problem: Problem,
    submission: Export,
    answered: Sequence[Problem] = (),
    *,
    bv_decide: bool = False,
) -> Facts:
    line = request(problem, submission.data, answered, bv_decide=bv_decide)
    reply = orjson.loads(await judge.ask(line))
    if "error" in reply:
        raise BadData(reply["error"])
    facts = Facts.model_validate(reply)
    if len(facts.items) != len(submission.items):
        raise BadData("the list of declarations does not fit the data")
    return facts
