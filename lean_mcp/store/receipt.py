"""The record of one verdict. It holds no time and no path, so that two machines give the same."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lean_mcp.project.project import Project
from safeverify.facts import JUDGE_SOURCES
from safeverify.problem import Problem
from safeverify.verdict import Policy, Verdict

FORMAT = 1


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def judge_version() -> str:
    """A hash of the rules, the checker and the exporter. Another version's verdict is no proof."""
    worker = Path(__file__).parent.parent / "worker"
    folders = (JUDGE_SOURCES.parent, worker / "Common", worker / "Exporter")
    files = (f for folder in folders for f in sorted(folder.rglob("*")))
    sources = (f for f in files if f.suffix in (".py", ".lean"))
    return sha256("\0".join(file.read_text(encoding="utf-8") for file in sources))[:16]


def policy_json(problem: Problem, policy: Policy) -> dict[str, Any]:
    holes = {problem.items[i].name for i in problem.holes}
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
        return cls(
            verdict,
            sha256(problem.source),
            sha256(code),
            tuple(problem.items[i].name for i in problem.asked),
            {"version": project.toolchain.version, "commit": project.toolchain.githash},
            dict(sorted(project.revisions().items())),
            policy_json(problem, policy),
            project.sandbox_name or "none",
            judge_version(),
        )

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        verdict = fields.pop("verdict")
        if not verdict["certificates"]:
            del verdict["certificates"]
        return {"verdict": verdict.pop("status"), **verdict, **fields, "format": FORMAT}
