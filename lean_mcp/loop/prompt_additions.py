"""What the loop adds to the prompts."""

import json

from lean_mcp.loop.events import Call
from lean_mcp.loop.records import Iteration, ProblemRecord
from lean_mcp.server import prompt_texts
from safeverify.verdict import Status

_FILE_CHARACTERS = 20_000
_STEP_CHARACTERS = 3000
_TRANSCRIPT_CHARACTERS = 60_000
_RESTATED = (
    "An earlier answer was not accepted, though its proof held. Give the answer in its simplest "
    "closed form, not as the question in other words."
)


def _end(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"(the start is left out)\n{text[-limit:]}"


def _part(tag: str, text: str) -> str:
    return f"<{tag}>\n{text.strip()}\n</{tag}>" if text.strip() else ""


def attempt(name: str, record: ProblemRecord, turns: int, source: str, state: str) -> str:
    """`state` is what `lean_problem` answers, with the notes and the plan."""
    verdicts = [iteration.verdict for iteration in record.iterations if iteration.verdict]
    best = record.verdict
    parts = [
        prompt_texts.prove(name),
        f"Step 1 is done: the problem is locked, and the reply is below. You have {turns} turns. "
        "Then the working file is submitted for you, so keep your best work in it.",
        _part("informal_statement", record.problem.informal),
        _part("working_file", _end(source, _FILE_CHARACTERS)),
        _part("lean_problem", state),
        _part("last_verdict", verdicts[-1].reply if verdicts else ""),
        _RESTATED if best and best.status is Status.NEEDS_REVIEW else "",
    ]
    return "\n\n".join(filter(None, parts))


def folder_attempt(name: str, turns: int, state: str) -> str:
    """`state` has the progress, the notes and the next targets."""
    parts = [
        prompt_texts.prove_folder(name),
        f"Step 1 is done, and the reply is below. You have {turns} turns. Then the files are "
        "submitted for you, so leave them free of errors.",
        _part("lean_problem", state),
    ]
    return "\n\n".join(parts)


def reflection(name: str, record: ProblemRecord, iteration: Iteration, notes: str) -> str:
    steps = []
    for session in iteration.sessions:
        for step in session.steps if session.role == "prove" else []:
            if isinstance(step, Call):
                arguments = json.dumps(step.arguments, ensure_ascii=False)[:_STEP_CHARACTERS]
                steps.append(f"> {step.tool} {arguments}\n{step.reply[:_STEP_CHARACTERS]}")
            else:
                steps.append(step.text[:_STEP_CHARACTERS])
    parts = [
        _part("statement", _end(record.problem.statement, _FILE_CHARACTERS)),
        _part("earlier_notes", notes),
        _part("attempt", _end("\n\n".join(steps), _TRANSCRIPT_CHARACTERS)),
        _part("verdict", iteration.verdict.reply if iteration.verdict else ""),
    ]
    return prompt_texts.reflect(name, "\n\n".join(filter(None, parts)))
