"""The record of one verdict. It holds no time and no path, so that two machines give the same."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lean_mcp.project.project import Project
from safeverify.facts import JUDGE_SOURCES
from safeverify.problem import Problem
from safeverify.verdict import Policy, Verdict

FORMAT = 1

_PACKAGE = Path(__file__).parent.parent
_JUDGE = (JUDGE_SOURCES.parent, _PACKAGE / "worker" / "Common", _PACKAGE / "worker" / "Exporter")


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def judge_version() -> str:
    """A hash of the rules, the checker and the exporter. Another version's verdict is no proof."""
    return _version(_JUDGE)


@cache
def folder_judge_version() -> str:
    """It also covers the reading and comparing of builds, by which a folder is judged."""
    problems = _PACKAGE / "problems"
    reader = _PACKAGE / "worker" / "ModuleReader.lean"
    return _version([*_JUDGE, reader, problems / "audit", problems / "folder"])


def _version(places: Sequence[Path]) -> str:
    files = (f for place in places for f in (place, *sorted(place.rglob("*"))))
    sources = (f for f in files if f.suffix in (".py", ".lean"))
    return sha256("\0".join(file.read_text(encoding="utf-8") for file in sources))[:16]


def policy_json(problem: Problem | None, policy: Policy) -> dict[str, Any]:
    """None is for a folder, to which no answers are supplied."""
    holes = {problem.items[i].name for i in problem.holes} if problem else set()
    return {
        "name": "strict" if policy.strict else "standard",
        "allowed_axioms": sorted(policy.axioms),
        "supplied_answers": sorted(holes & policy.answers.keys()),
        **({"allow_bv_decide": True} if policy.bv_decide else {}),
    }


@dataclass(frozen=True)
class Receipt:
    verdict: Verdict
    statement_sha256: str
    submission_sha256: str
    targets: tuple[str, ...]
    toolchain: dict[str, str]
    dependencies: dict[str, str]
    policy: dict[str, Any]
    sandbox: str
    judge: str

    @classmethod
    def of(
        cls, verdict: Verdict, problem: Problem, code: str, project: Project, policy: Policy
    ) -> "Receipt":
        targets = tuple(problem.items[i].name for i in problem.asked)
        texts, rules = (problem.source, code), policy_json(problem, policy)
        return cls.of_texts(verdict, texts, targets, project, rules, judge_version())

    @classmethod
    def of_texts(
        cls,
        verdict: Verdict,
        texts: tuple[str, str],
        targets: tuple[str, ...],
        project: Project,
        policy: dict[str, Any],
        judge: str,
    ) -> "Receipt":
        """`texts` stand for the problem and the submission."""
        return cls(
            verdict,
            sha256(texts[0]),
            sha256(texts[1]),
            targets,
            {"version": project.toolchain.version, "commit": project.toolchain.githash},
            dict(sorted(project.revisions().items())),
            policy,
            project.sandbox_name or "none",
            judge,
        )

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        verdict = fields.pop("verdict")
        if not verdict["certificates"]:
            del verdict["certificates"]
        return {"verdict": verdict.pop("status"), **verdict, **fields, "format": FORMAT}
