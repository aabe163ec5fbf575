"""All that a verdict depends on besides its row. Results may be mixed only where this is equal."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import orjson

from lean_mcp.api.workspace import Workspace
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.trusted_libraries import build_hashes
from lean_mcp.store.receipt import judge_version, sha256

Environment = Mapping[str, str]


async def environment(ws: Workspace, modules: Sequence[str]) -> Environment:
    """Builds the `modules`, since only then do their hashes tell of their sources."""
    project, settings = ws.project, ws.settings
    known = [module for module in modules if project.has_module(module)]
    try:
        setup = await project.setup(Header(False, tuple(map(Import, known))), None, ws.progress)
    except ImportsFailed:  # The rows that need the broken one will say so.
        for module in known:
            with suppress(ImportsFailed):
                await project.setup(Header(False, (Import(module),)), None, ws.progress)
        setup = await project.setup(Header(False, ()), None, ws.progress)
    # Where a package that is used in place lies does not matter. Its modules' hashes do.
    packages = {f"package {k}": v.partition(":")[0] for k, v in project.revisions().items()}
    policy = [settings.policy, sorted(settings.allowed_axioms), sorted(settings.answers.items())]
    return {
        **packages,
        **build_hashes(project, known, project.lean_path),
        "Lean's options": repr(sorted(setup.options.items())),
        "the policy": repr(policy + ["allow_bv_decide"] * settings.allow_bv_decide),
        "the judge": judge_version(),
    }


def digest(found: Environment) -> str:
    return sha256(orjson.dumps(sorted(found.items())).decode())[:16]


def limited_to(found: Environment, modules: Sequence[str]) -> Environment:
    """Without the hashes of any other modules."""
    kept = {f"import {module}" for module in modules}
    return {k: v for k, v in found.items() if k in kept or not k.startswith("import ")}


def differences(ours: Environment, theirs: Environment) -> list[str]:
    return sorted({name for name, _ in ours.items() ^ theirs.items()})
