"""Kimina Lean Server's requests and replies. They say what Lean said, and nothing is judged.

Its clients take a reply with no error and no `sorries` as valid, and a time-out by the words
"timed out". So whatever was not checked to its end has an error, and every `sorry` is listed.
"""

import time
from typing import Annotated, Any
from uuid import uuid4

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from lean_mcp.api.compile import Report, plain_report
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import shared_runner
from lean_mcp.engine.results import Diagnostic, Hole
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError

Json = dict[str, Any]

# Lean's warning has had other quotes since, and Kimina's client looks for these.
_SORRY_WARNING = "declaration uses 'sorry'"


def _refuse(level: object) -> None:
    if level is not None:
        raise ValueError("this server does not give info trees")


_NoInfotree = Annotated[None, BeforeValidator(_refuse)]


class Snippet(BaseModel):
    id: str
    code: str


class CheckSnippets(BaseModel):
    snippets: list[Snippet] = Field(min_length=1)
    timeout: float = Field(30, ge=0)
    reuse: bool = True
    infotree: _NoInfotree = None

    @model_validator(mode="after")
    def _unique(self) -> "CheckSnippets":
        if len({snippet.id for snippet in self.snippets}) < len(self.snippets):
            raise ValueError("`snippets` must have unique ids")
        return self


class Code(BaseModel):
    custom_id: str | int
    proof: str | None = None
    code: str | None = None


class Verify(BaseModel):
    codes: list[Code]
    timeout: float = Field(300, ge=0)
    disable_cache: bool = False
    infotree_type: _NoInfotree = None


async def check(ws: Workspace, request: CheckSnippets) -> Json:
    async def one(snippet: Snippet, lane: int) -> Json:
        ran = await _run(ws, snippet.code, request.timeout, lane if request.reuse else None)
        return {"id": snippet.id, **ran}

    return {"results": await shared_runner(ws).map(one, request.snippets)}


async def verify(ws: Workspace, request: Verify) -> Json:
    async def one(code: Code, lane: int) -> Json:
        text = code.code if code.proof is None else code.proof
        result: Json = {"custom_id": str(code.custom_id)}
        if text is None:
            return result | {"error": "The entry has no `proof` or `code`."}
        ran = await _run(ws, text, request.timeout, None if request.disable_cache else lane)
        if "error" in ran:
            return result | {"error": ran["error"]}
        return result | {"response": ran["response"] | {"time": ran["time"]}}

    return {"results": await shared_runner(ws).map(one, request.codes)}


async def _run(ws: Workspace, code: str, timeout: float, lane: int | None) -> Json:
    """As an edit of that lane's last snippet, so a start that they share is elaborated once."""
    name = f"<kimina {uuid4() if lane is None else lane}>"
    began = time.perf_counter()
    try:
        # Kimina runs Lean's REPL under `lake env`, which passes on no options.
        source = Source(ws.accept(code), document=name, lakefile_options=False)
        report = await plain_report(ws, source, timeout or None)
    except LeanMcpError as error:
        outcome: Json = {"error": str(error)}
    else:
        outcome = _outcome(report)
    return {"time": round(time.perf_counter() - began, 6), **outcome}


def _outcome(report: Report) -> Json:
    if report.status == "TIMEOUT":
        return {"error": f"Lean timed out {report.stopped}"}
    if report.stopped:
        return {"error": report.stopped}
    messages = [_message(note) for note in report.diagnostics]
    if report.holes and not any(message["data"] == _SORRY_WARNING for message in messages):
        where = _sorry(report.holes[0])  # Its warning was turned off.
        messages.append({"severity": "warning", "pos": where["pos"], "data": _SORRY_WARNING})
    lists = {"messages": messages, "sorries": [_sorry(hole) for hole in report.holes]}
    return {"response": {"env": 0} | {key: found for key, found in lists.items() if found}}


def _position(line: int, column: int) -> Json:
    return {"line": line, "column": column - 1}


def _message(note: Diagnostic) -> Json:
    if note.path:
        data = f"{note.path}:{note.line}:{note.column}: {note.text}"
        return {"severity": note.severity, "pos": _position(1, 1), "data": data}
    end = {"endPos": _position(note.end_line, note.end_column)} if note.end_line else {}
    data = _SORRY_WARNING if note.sorry and note.severity == "warning" else note.text
    return {
        "severity": note.severity,
        "pos": _position(note.line, note.column),
        **end,
        "data": data,
    }


def _sorry(hole: Hole) -> Json:
    start, end = (_position(hole.line, hole.column + width) for width in (0, len("sorry")))
    return {"pos": start, "endPos": end, "goal": hole.goal}
