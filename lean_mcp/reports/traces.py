"""Accepted proofs as the entries of LeanDojo's benchmark files, with their `traced_tactics`."""

import itertools
from typing import Any

from lean_mcp.api.compile import plain_report
from lean_mcp.api.outline import declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import shared_runner
from lean_mcp.engine.operations.checking import Declaration, Premise, TraceTactics
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.libraries import with_library
from lean_mcp.sets.task import Task

Json = dict[str, Any]

_numbers = itertools.count(1)


class NotAccepted(LeanMcpError):
    pass


def show_goals(goals: list[str]) -> str:
    """LeanDojo's parser needs one `⊢` in each goal, and an empty line only between goals."""

    def tidy(goal: str) -> str:
        lines = (line for line in goal.split("\n") if line.strip())
        return "\n".join(line[0] + line[1:].replace("⊢", "|-") for line in lines)

    return "\n\n".join(map(tidy, goals)) or "no goals"


async def require_accepted(ws: Workspace, task: Task) -> None:
    """Raises `NotAccepted`, or another `LeanMcpError` if the attempt could not be judged."""
    [result] = await shared_runner(ws).judge_all([task])
    if not result.solved:
        why = "".join(f": {reason.message}" for reason in result.reasons[:1])
        error = LeanMcpError if result.compiles is None else NotAccepted
        raise error(f"It is {result.verdict}{why}")


async def traced_theorems(ws: Workspace, task: Task) -> list[Json]:
    """Each theorem that an accepted attempt wrote."""
    project = ws.project
    path = project.context_file(task.context)
    source = Source(
        await with_library(ws, ws.accept(task.code or "")), path, f"<trace {next(_numbers)}>"
    )
    file_path = project.display(path) if path else f"{task.id or 'Proof'}.lean"
    data, given = source.text.encode(), ws.accept(task.statement).encode()
    if (status := (await plain_report(ws, source)).status) not in ("PASS", "SORRY"):
        raise LeanMcpError(f"Checking its proof in this project gives {status}.")
    return [
        await _theorem(ws, source, found, file_path)
        for found in await declarations(ws, source)
        if data.startswith((b"theorem", b"lemma"), found.head)
        and data[found.head : found.end] not in given
    ]


async def _theorem(ws: Workspace, source: Source, theorem: Declaration, file_path: str) -> Json:
    project, data = ws.project, source.text.encode()
    reply = await ws.engine.call(TraceTactics(theorem.head), source)
    premises = sorted({p.span: p for p in reply.premises}.items())

    def position(byte: int) -> list[int]:
        start = data.rfind(b"\n", 0, byte) + 1
        return [data.count(b"\n", 0, byte) + 1, len(data[start:byte].decode()) + 1]

    def provenance(premise: Premise) -> Json:
        file = premise.module and project.source_of(premise.module)
        return {
            "full_name": premise.name,
            "def_path": project.display(file) if file else premise.module or file_path,
            "def_pos": list(premise.start),
            "def_end_pos": list(premise.stop),
        }

    def annotated(at: int, stop: int) -> list[Any]:
        text, cited = b"", []
        for (start, end), premise in premises:
            if at <= start and end <= stop:
                text += data[at:start] + b"<a>" + data[start:end] + b"</a>"
                cited.append(provenance(premise))
                at = end
        return [(text + data[at:stop]).decode(), cited]

    # The first time that each ran. As in LeanDojo, those that hold a `·` are left out.
    tactics = {tactic.span: tactic for tactic in reversed(reply.tactics)}
    return {
        "url": "",
        "commit": "",
        "file_path": file_path,
        "full_name": theorem.name,
        "start": position(min(reply.first, theorem.head)),
        "end": position(theorem.end),
        "traced_tactics": [
            {
                "tactic": text,
                "annotated_tactic": annotated(start, stop),
                "state_before": show_goals(tactic.before),
                "state_after": show_goals(tactic.after),
            }
            for (start, stop), tactic in sorted(tactics.items())
            if theorem.head <= start < theorem.end and tactic.before
            if "·" not in (text := data[start:stop].decode())
        ],
    }
