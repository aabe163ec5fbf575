"""The record of one verdict. It holds no time and no path, so that two machines give the same."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

from lean_mcp.project.project import Project
from safeverify.problem import Problem
from safeverify.verdict import Policy, Verdict

FORMAT = 1


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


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

    @classmethod
    def of(
        cls, verdict: Verdict, problem: Problem, code: str, project: Project, policy: Policy
    ) -> "Receipt":
        holes = {problem.items[i].name for i in problem.holes}
        return cls(
            verdict,
            sha256(problem.source),
            sha256(code),
            tuple(problem.items[i].name for i in problem.asked),
            {"version": project.toolchain.version, "commit": project.toolchain.githash},
            dict(sorted(project.revisions().items())),
            {
                "name": "strict" if policy.strict else "standard",
                "allowed_axioms": sorted(policy.axioms),
                "supplied_answers": sorted(holes & policy.answers.keys()),
            },
            project.sandbox_name or "none",
        )

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        verdict = fields.pop("verdict")
        return {"verdict": verdict.pop("status"), **verdict, **fields, "format": FORMAT}
