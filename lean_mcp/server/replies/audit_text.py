"""The text of an audit."""

import difflib
from collections import Counter, defaultdict

from lean_mcp.problems.audit.findings import Audit, AuditedName, ReviewItem
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, share, size
from lean_mcp.server.reply import Reply

_NAMED = 12
_WHOLE_LINES = 8
_HEADS = {"sorry": "new sorry in", "axiom": "new axiom", "native": "new native evaluation in"}


def audit_reply(audit: Audit, room: int = MAX_BYTES) -> Reply:
    named = _NAMED if room <= MAX_BYTES else room
    against = f"{f'{audit.path} ' if audit.path else ''}against {audit.base[:8]}"
    if audit.status == "FAIL":
        head = f"FAIL {counted(len(audit.errors), 'error')} ({against})"
        texts = [hanging("", str(error)) for error in audit.errors]
        shown = share(texts, room - size(head) - 100, 400)
        more = [f"left out: {len(texts) - len(shown)} more"] if texts[len(shown) :] else []
        return Reply("FAIL", "\n".join([head, *shown, *more]))
    kinds = Counter(item.kind for item in audit.review)
    counts = f" {', '.join(f'{n} {kind}' for kind, n in kinds.items())}" if kinds else ""
    head = f"{audit.status}{counts} ({counted(audit.modules, 'module')}, {against})"
    lists = {
        "filled": audit.filled,
        "new": audit.added,
        "restated, but equal for the kernel": audit.restated,
    }
    foot = [f"{title}: {_names(found, 3 * named)}" for title, found in lists.items() if found]
    if audit.left_out:
        foot.append(
            f"left out, as they do not build in the base either: {', '.join(audit.left_out)}"
        )
    foot = [clip(line, room // 8) for line in foot]
    groups = _grouped(audit.review)
    texts = [_item_text(group, named) for group in groups]
    shown = share(texts, room - size(head) - sum(map(size, foot)) - 300, 400)
    if rest := [item for group in groups[len(shown) :] for item in group]:
        left = ", ".join(f"{n} {kind}" for kind, n in Counter(i.kind for i in rest).items())
        shown.append(f"left out: {left}. Give a `path`, or run `lean-mcp audit` for all.")
    return Reply(audit.status, "\n".join([head, *shown, *foot]))


def _grouped(items: list[ReviewItem]) -> list[list[ReviewItem]]:
    """What has moved from one file to another takes one line."""
    groups: dict[object, list[ReviewItem]] = defaultdict(list)
    for number, item in enumerate(items):
        groups[(item.path, item.note) if item.kind == "moved" else number].append(item)
    return list(groups.values())


def _item_text(group: list[ReviewItem], named: int) -> str:
    item = group[0]
    names = _names([AuditedName(i.name, i.path, i.line) for i in group], 3 * named)
    through = item.note.startswith("through ")
    word = f"{item.kind} reaches" if through else _HEADS.get(item.kind, item.kind)
    title = f"{word} {names}" if item.name else word.removesuffix(" in")
    joint = " " if through or item.kind in ("renamed", "moved") else ": "
    lines = [f"{item.path}:{item.line} {title}{joint + item.note if item.note else ''}"]
    lines += (f"  {line}" for line in _side_by_side(item.before, item.after))
    if item.dependents:
        changed = item.kind in ("changed", "removed")
        title = "changes the meaning of" if changed else "resting on it"
        lines.append(f"  {title}: {_names(item.dependents, named)}")
    return "\n".join(lines)


def _side_by_side(before: str, after: str) -> list[str]:
    """A long text shows only the lines that differ, and those around them."""
    olds, news = before.splitlines(), after.splitlines()
    if olds and news and max(len(olds), len(news)) > _WHOLE_LINES:
        lines = list(difflib.unified_diff(olds, news, n=1, lineterm=""))[3:]
        return ["…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
    if olds == news:
        return [f"  {line}" for line in olds]
    return [*(f"- {line}" for line in olds), *(f"+ {line}" for line in news)]


def _names(mentions: list[AuditedName], most: int) -> str:
    names = (
        f"{m.name} (rests on {', '.join(m.rests_on)})" if m.rests_on else m.name
        for m in mentions[:most]
    )
    return ", ".join(names) + (f" and {len(mentions) - most} more" if mentions[most:] else "")
