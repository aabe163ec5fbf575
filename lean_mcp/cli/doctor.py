"""`lean-mcp doctor`: does all the set-up, and shows that each part works by using it."""

import argparse
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import Literal

from lean_mcp.api.compile import check
from lean_mcp.api.submit import examine, prepare
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.memo import forget_failures
from lean_mcp.server.problems import verdict_text
from lean_mcp.server.reports import report_text
from lean_mcp.settings import Settings

_STATEMENT = "theorem doctor : 1 + 1 = 2 := by sorry\n"
_PROOF = "theorem doctor : 1 + 1 = 2 := by rfl\n"
_SHOWN_LINES = 12

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Finding:
    status: Status
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


async def _project(ws: Workspace) -> Finding:
    project = await ws.project()
    note = " (the scratch project)" if project.scratch else ""
    needs = f", with {', '.join(names)}" if (names := project.revisions()) else ""
    return Finding("ok", f"{project.root}{note}{needs}")


async def _toolchain(ws: Workspace) -> Finding:
    toolchain = (await ws.project()).toolchain
    where = f"Lean {toolchain.version} in {toolchain.prefix}"
    # The judge guards against the kernel's other known bugs. conda-forge's Lean has a newer GMP.
    if toolchain.may_lack_patch(4, 33, 1) and not toolchain.from_conda:
        bug = "it may compute with a GMP whose bugs let a crafted proof of False pass the judge"
        return Finding("warning", f"{where}; {bug}. Lean 4.33.1 fixes that (docs/versions.md).")
    return Finding("ok", where)


async def _sandbox(ws: Workspace) -> Finding:
    if name := (await ws.project()).sandbox_name:
        return Finding("ok", name)
    why = "turned off" if ws.settings.sandbox == "off" else "none works on this system"
    return Finding("warning", f"no sandbox ({why}): Lean code runs with all of your rights")


async def _engine(ws: Workspace) -> Finding:
    choice = await ws.choice()
    name = "lean-mcp's worker" if choice.engine.name == "worker" else "Lean's language server"
    why = "".join(f"\n  {line}" for line in choice.why.split("\n")[:_SHOWN_LINES] if line)
    lacks = "".join(f"\n  It lacks {part}." for part in choice.lacks)
    return Finding("warning" if lacks else "ok", f"{name}{why}{lacks}")


async def _worker(ws: Workspace) -> Finding:
    report = await check(ws, Source(_PROOF, document="doctor"))
    if report.status != "PASS":
        return Finding("failed", report_text(report))
    return Finding("ok", "checked a theorem")


async def _judge(ws: Workspace) -> Finding:
    # With an import of its own, the statement does not wait for Mathlib to load.
    statement, proof = (f"import Init\n{text}" for text in (_STATEMENT, _PROOF))
    verdict = await examine(ws, await prepare(ws, statement=statement, code=proof))
    if not verdict.status.solved:
        return Finding("failed", verdict_text(verdict))
    return Finding("ok", "accepted its proof")


# Each needs those before it.
_CHECKS: dict[str, Callable[[Workspace], Awaitable[Finding]]] = {
    "project": _project,
    "toolchain": _toolchain,
    "sandbox": _sandbox,
    "engine": _engine,
    "worker": _worker,
    "judge": _judge,
}


async def run(settings: Settings, args: argparse.Namespace) -> int:
    findings = dict.fromkeys(_CHECKS, Finding("skipped", ""))
    forget_failures(settings.cache_dir)
    async with Workspace.open(settings) as ws:
        for name, examine_part in _CHECKS.items():
            try:
                findings[name] = await examine_part(ws)
            except (LeanMcpError, ImportsFailed, Stopped) as error:
                findings[name] = Finding("failed", str(error))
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
