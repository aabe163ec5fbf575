"""The text of a verdict on a folder, and of a folder that is opened as a problem."""

from dataclasses import replace
from itertools import groupby

from lean_mcp.problems.folder.folder_opening import OpenedFolder
from lean_mcp.problems.folder.folder_verdict import FileViolation, FolderVerdict, OpenTarget
from lean_mcp.server.replies.fitting import clip, counted, hanging, size
from lean_mcp.server.replies.verdict_text import ROOM, certificates_text, fitted, name_list
from lean_mcp.server.reply import Reply
from safeverify.verdict import Rule, Status

_NEXT = 12
_FILES = 8
_READABLE = 600
"""A folder can have hundreds of errors, and some whole ones help more than scraps of all."""


def folder_reply(verdict: FolderVerdict) -> Reply:
    head, lines = progress_text(verdict), _disproved(verdict)
    if verdict.status is Status.REJECTED:
        return Reply.of("REJECTED", head, *_left(verdict, ROOM))
    lines += [f"axioms: {name_list(verdict.axioms)}"] if verdict.axioms else []
    lines += certificates_text(verdict.as_verdict())
    if verdict.status is Status.NEEDS_REVIEW:
        answers = [hanging("", "\n".join([a.value or a.name, *a.sources])) for a in verdict.answers]
        head += ", but a person must judge what fills these holes"
        return Reply.of("NEEDS_REVIEW", head, *lines, *fitted(answers, ROOM - 2200))
    return Reply.of("DISPROVED" if verdict.disproved else "ACCEPTED", head, *lines)


def folder_legality_reply(verdict: FolderVerdict, *, sketch: bool) -> Reply:
    """A sketch may have any `sorry`."""
    broken = any(violation.rule is not Rule.SORRY for violation in verdict.violations)
    if broken or (verdict.status is Status.REJECTED and not sketch):
        return Reply.of("ILLEGAL", progress_text(verdict), *_left(verdict, ROOM))
    reviewed = [answer.name for answer in verdict.answers]
    note = f"; will need review: {name_list(reviewed)}" if reviewed else ""
    return Reply.of("LEGAL", progress_text(replace(verdict, violations=())) + note)


def opened_folder_reply(opened: OpenedFolder, memory: list[str]) -> Reply:
    if (verdict := opened.verdict) is None:
        reasons = [hanging("", reason) for reason in opened.reasons]
        return Reply.of("INVALID", "", *fitted(reasons, least=_READABLE))
    lines = [*opened.lapsed]
    if opened.submitted:
        lines.append(f"submitted: {opened.submitted}")
    elif verdict.status is not Status.REJECTED:
        lines.append("Finish with lean_submit.")
    if opened.status == "OPEN":
        lines += memory
        lines += _left(verdict, ROOM - size("\n".join(lines)))
    return Reply.of(opened.status, f"folder {opened.path}: {progress_text(verdict)}", *lines)


def progress_text(verdict: FolderVerdict) -> str:
    broken = counted(len(verdict.violations), "violation" if verdict.built else "error")
    if not verdict.built:
        return f"{broken}, so no target was judged"
    parts = [f"{len(verdict.proved)} of {len(verdict.targets)} proved"]
    parts += [f"{len(verdict.disproved)} disproved"] if verdict.disproved else []
    return ", ".join(parts + ([broken] if verdict.violations else []))


def _disproved(verdict: FolderVerdict) -> list[str]:
    return [f"disproved: {name_list(verdict.disproved)}"] if verdict.disproved else []


def _left(verdict: FolderVerdict, room: int) -> list[str]:
    rest = [*_disproved(verdict), *_open(verdict.open)]
    violations = [_violation_text(violation) for violation in verdict.violations]
    return [*fitted(violations, room - size("\n".join(rest)) - 200, _READABLE), *rest]


def _violation_text(violation: FileViolation) -> str:
    place = f"{violation.path}:{violation.line} " if violation.path else ""
    return hanging(f"{place}{violation.rule}: ", "\n".join([violation.message, *violation.details]))


def _open(targets: tuple[OpenTarget, ...]) -> list[str]:
    """The next ones by name, and the others counted by file."""
    lines = []
    for path, group in groupby(targets[:_NEXT], _path):
        names = (
            f"{t.name} (line {t.line}{f', rests on {t.waits_on}' if t.waits_on else ''})"
            for t in group
        )
        lines.append(f"open in {path}: {', '.join(names)}")
    files = [f"{len([*group])} in {path}" for path, group in groupby(targets[_NEXT:], _path)]
    others = f", and in {counted(len(files) - _FILES, 'other file')}" if files[_FILES:] else ""
    lines += [f"{len(targets) - _NEXT} more: {', '.join(files[:_FILES])}{others}"] if files else []
    return [clip("\n".join(lines), 2500)] if lines else []


def _path(target: OpenTarget) -> str:
    return target.path
