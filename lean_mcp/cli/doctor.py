"""`lean-mcp doctor`: does all the set-up, and shows that each part works by using it."""

import argparse
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import Literal

from lean_mcp.api.compile import check
from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.judges import build_judge
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.submit import examine, prepare
from lean_mcp.project.build_memo import forget_failures
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.replies.verdict_text import verdict_text
from lean_mcp.settings import Settings

_STATEMENT = "theorem doctor : 1 + 1 = 2 := by sorry\n"
_PROOF = "theorem doctor : 1 + 1 = 2 := by rfl\n"
_SHOWN_LINES = 12

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if no part failed. A missing sandbox is only a warning."
    parser.add_argument("--json", action="store_true", help="print one JSON object")


async def _project(ws: Workspace) -> Diagnosis:
    project = ws.project
    note = " (the scratch project)" if project.scratch else ""
    needs = f", with {', '.join(names)}" if (names := project.revisions()) else ""
    return Diagnosis("ok", f"{project.root}{note}{needs}")


async def _toolchain(ws: Workspace) -> Diagnosis:
    toolchain = ws.project.toolchain
    where = f"Lean {toolchain.version} in {toolchain.prefix}"
    # The judge guards against the kernel's other known bugs. conda-forge's Lean has a newer GMP.
    if toolchain.may_lack_patch(4, 33, 1) and not toolchain.from_conda:
        bug = "it may compute with a GMP whose bugs let a crafted proof of False pass the judge"
        return Diagnosis(
            "warning", f"{where}; {bug}. Lean 4.33.1 fixes that (docs/guide/safety.md)."
        )
    return Diagnosis("ok", where)


async def _sandbox(ws: Workspace) -> Diagnosis:
    if name := ws.project.sandbox_name:
        return Diagnosis("ok", name)
    why = "turned off" if ws.settings.sandbox == "off" else "none works on this system"
    return Diagnosis("warning", f"no sandbox ({why}): Lean code runs with all of your rights")


async def _engine(ws: Workspace) -> Diagnosis:
    # Most of the worker's build uses one core.
    ws.tasks.start(build_judge, ws.project, ws.progress)
    choice = await ws.engine.choice()
    name = "lean-mcp's worker" if choice.backend.name == "worker" else "Lean's language server"
    lacks = "".join(f"\n  It lacks {feature}." for feature in choice.lacks)
    for missing in await choice.parts.missing() if choice.parts else ():
        lacks += f"\n  It lacks {missing.part.feature}, since its part {missing.part.name} fails:"
        lacks += _excerpt(missing.reason, "    ")
    return Diagnosis("warning" if lacks else "ok", f"{name}{_excerpt(choice.why, '  ')}{lacks}")


def _excerpt(text: str, indent: str) -> str:
    return "".join(f"\n{indent}{line}" for line in text.split("\n")[:_SHOWN_LINES] if line)


async def _worker(ws: Workspace) -> Diagnosis:
    report = await check(ws, Source(_PROOF, document="doctor"))
    if report.status != "PASS":
        return Diagnosis("failed", report_text(report))
    return Diagnosis("ok", "checked a theorem")


async def _judge(ws: Workspace) -> Diagnosis:
    # With an import of its own, the statement does not wait for Mathlib to load.
    statement, proof = (f"import Init\n{text}" for text in (_STATEMENT, _PROOF))
    verdict = await examine(ws, await prepare(ws, statement=statement, code=proof))
    if not verdict.status.solved:
        return Diagnosis("failed", verdict_text(verdict))
    return Diagnosis("ok", "accepted its proof")


# Each needs those before it.
_CHECKS: dict[str, Callable[[Workspace], Awaitable[Diagnosis]]] = {
    "project": _project,
    "toolchain": _toolchain,
    "sandbox": _sandbox,
    "engine": _engine,
    "worker": _worker,
    "judge": _judge,
}


async def run(settings: Settings, args: argparse.Namespace) -> int:
    findings = dict.fromkeys(_CHECKS, Diagnosis("skipped", ""))
    forget_failures(settings.cache_dir)
    async with LazyWorkspace.open(settings) as workspace:
        for name, examine_part in _CHECKS.items():
            try:
                findings[name] = await examine_part(await workspace.get())
            except LeanMcpError as error:
                findings[name] = Diagnosis("failed", str(error))
            if findings[name].status == "failed":
                break
    healthy = all(finding.status != "failed" for finding in findings.values())
    if args.json:
        parts = {name: asdict(finding) for name, finding in findings.items()}
        print(json.dumps({"ok": healthy, **parts}, ensure_ascii=False))
    else:
        for name, finding in findings.items():
            print(f"{finding.status:8}{name:10}{finding.detail}".rstrip())
    return 0 if healthy else 1
