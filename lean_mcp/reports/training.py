"""Training data from the records of `lean-mcp prove`: a conversation for each verified result.

Only problems that the judge accepted or saw disproved give rows. A sketch counts only if the
accepted file proves the problem through it. Nothing here runs Lean.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Call, Text
from lean_mcp.loop.records import ProblemRecord, Revisions, SessionRecord, read_run
from lean_mcp.reports.training_sketch import Sketch, find_sketch
from safeverify.verdict import Status

FORMAT = 1

Json = dict[str, Any]
Kind = Literal["formalisation", "whole_proof", "sketch", "sketch_proof"]

_ASKS: dict[Kind, str] = {
    "formalisation": "State this in Lean 4, with `sorry` for the proof.",
    "whole_proof": "Complete this Lean 4 file. If a theorem t is false, prove `t.disproof`.",
    "sketch": "Sketch a proof for this Lean 4 file: state lemmas with `sorry` for their proofs, "
    "and prove the theorem from them.",
    "sketch_proof": "Complete this Lean 4 sketch: replace each `sorry`.",
}


@dataclass(frozen=True)
class _Trajectory:
    kind: Kind
    feedback: bool
    messages: list[Json]


def _lean(text: str) -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}lean4\n{text.strip()}\n{fence}"


def _direct(kind: Kind, given: str, answer: str) -> _Trajectory:
    question = {"role": "user", "content": f"{_ASKS[kind]}\n\n{given}"}
    return _Trajectory(kind, False, [question, {"role": "assistant", "content": _lean(answer)}])


def _conversation(kind: Kind, prompt: str, steps: Sequence[Text | Call]) -> _Trajectory:
    """In the chat format of OpenAI, which trainers read too."""
    messages: list[Json] = [{"role": "user", "content": prompt}]
    for number, step in enumerate(steps, 1):
        if messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": ""})
        turn = messages[-1]
        if isinstance(step, Text):
            turn["content"] = "\n\n".join(filter(None, [turn["content"], step.text]))
            continue
        function = {"name": step.tool, "arguments": orjson.dumps(step.arguments).decode()}
        call = f"call_{number}"
        turn["tool_calls"] = [{"id": call, "type": "function", "function": function}]
        messages.append({"role": "tool", "tool_call_id": call, "content": step.reply})
    return _Trajectory(kind, True, messages)


def _with_feedback(sessions: list[SessionRecord], sketch: Sketch | None) -> Iterator[_Trajectory]:
    """The last session finished the proof. Its prompt holds what earlier ones left for it."""
    last = sessions[-1]
    made = [
        (s, i)
        for s in sessions
        for i, step in enumerate(s.steps)
        if sketch and sketch.made_by(step)
    ]
    if not (sketch and made):
        yield _conversation("whole_proof", last.prompt, last.steps)
        return
    session, i = made[-1]
    yield _conversation("sketch", session.prompt, session.steps[: i + 1])
    if session is not last:
        yield _conversation("sketch_proof", last.prompt, last.steps)
    elif any(isinstance(step, Call) for step in last.steps[i + 1 :]):
        given = f"The plan has this sketch. Prove its lemmas.\n\n{_lean(sketch.text)}"
        yield _conversation("sketch_proof", f"{last.prompt}\n\n{given}", last.steps[i + 1 :])


def _trajectories(record: ProblemRecord, warn: Callable[[str], None]) -> Iterator[_Trajectory]:
    verdict, problem = record.verdict, record.problem
    if not (verdict and verdict.status.solved):
        return
    proving = (session for session in record.sessions if session.role == "prove")
    sessions = [session for session in proving if session.calls]
    if problem.folder is not None:  # It has no one file to ask for, and no plan.
        yield from _with_feedback(sessions, None) if sessions else ()
        return
    # A statement that was disproved is more likely a wrong translation than not.
    if problem.informal and verdict.status is Status.ACCEPTED:
        yield _direct("formalisation", problem.informal, problem.statement)
    yield _direct("whole_proof", _lean(problem.statement), verdict.source)
    try:
        sketch = find_sketch(record, verdict.source)
    except LeanMcpError as error:
        warn(f"{problem.id} gives no sketch: {error}")
        sketch = None
    if sketch:
        yield _direct("sketch", _lean(problem.statement), sketch.text)
        yield _direct("sketch_proof", _lean(sketch.text), sketch.proof)
    if sessions:
        yield from _with_feedback(sessions, sketch)


def _problem(record: ProblemRecord) -> str:
    """Ids may differ between runs, or repeat within one."""
    return _digest([record.problem.statement, sorted(record.problem.targets)]).hex()


def _digest(value: object) -> bytes:
    return hashlib.sha256(orjson.dumps(value)).digest()[:16]


def _rows(
    runs: Sequence[Path], revisions: Revisions, warn: Callable[[str], None]
) -> Iterator[Json]:
    attempts: Counter[str] = Counter()
    passes: Counter[str] = Counter()
    for record in (record for run in runs for record in read_run(run, revisions)):
        given = (iteration.verdict for iteration in record.iterations)
        verdicts = [verdict.status.solved for verdict in given if verdict and not verdict.outdated]
        problem = _problem(record)
        attempts[problem] += len(verdicts)
        passes[problem] += sum(verdicts)
    for record in (record for run in runs for record in read_run(run, revisions)):
        problem = _problem(record)
        # A run that is still going may have solved it since the count.
        for found in _trajectories(record, warn) if passes[problem] else ():
            yield {
                "format": FORMAT,
                "id": record.problem.id,
                "problem": problem,
                "kind": found.kind,
                "tool_feedback": found.feedback,
                "verdict": record.verdict and record.verdict.status,
                "difficulty": {
                    "pass_rate": passes[problem] / attempts[problem],
                    "passes": passes[problem],
                    "attempts": attempts[problem],
                },
                "model": record.opened and record.opened.model,
                "calls": sum(message["role"] == "tool" for message in found.messages),
                "messages": found.messages,
            }


def training_rows(
    runs: Sequence[Path],
    revisions: Revisions,
    kinds: Collection[str],
    feedback: Collection[bool],
    one_per_problem: bool,
    warn: Callable[[str], None],
) -> Iterator[Json]:
    """No conversation comes twice. `one_per_problem` is for each kind and `feedback`."""
    seen: set[bytes] = set()
    best: dict[object, tuple[int, Json]] = {}
    for row in _rows(runs, revisions, warn):
        if row["kind"] not in kinds or row["tool_feedback"] not in feedback:
            continue
        if one_per_problem:
            key = (row["problem"], row["kind"], row["tool_feedback"])
            cost = len(orjson.dumps(row["messages"])) * (1 + row["calls"])
            if key not in best or cost < best[key][0]:
                best[key] = (cost, row)
        elif (digest := _digest(row["messages"])) not in seen:
            seen.add(digest)
            yield row
    yield from (row for _, row in best.values())
