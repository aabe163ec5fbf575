"""Fitting a reply into its size limit."""

import textwrap
from collections.abc import Sequence

from msgspec import structs

from lean_mcp.server.reply import Reply

MAX_BYTES = 9500


def size(text: str) -> int:
    return len(text.encode())


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def indented(text: str) -> str:
    return textwrap.indent(text, "  ")


def hanging(head: str, text: str) -> str:
    """`head`, then the text with its later lines indented and its blank lines dropped."""
    first, *rest = [line for line in text.splitlines() if line.strip()] or [""]
    return "\n  ".join([f"{head}{first}", *rest])


def clip(text: str, limit: int) -> str:
    """Cuts out the middle: a message starts with its cause, and a goal ends with its target."""
    data = text.encode()
    if len(data) <= limit:
        return text
    keep = max(limit - 40, 0)
    start = data[: keep * 3 // 5].decode(errors="ignore")
    end = data[len(data) - keep * 2 // 5 :].decode(errors="ignore")
    return f"{start} … {len(text) - len(start) - len(end)} characters cut … {end}"


def with_notes(reply: Reply, *notes: str) -> Reply:
    """The reply with these lines at its end, where clipping spares them."""
    if not notes:
        return reply
    foot = "".join(f"\n{note}" for note in notes)
    return structs.replace(reply, text=clip(reply.text, MAX_BYTES + 300 - size(foot)) + foot)


def share(items: Sequence[str], room: int, least: int = 120) -> list[str]:
    """The leading items that fit in `room` with `least` bytes each, the longest ones cut evenly."""
    sizes = [size(item) + 1 for item in items]
    count = used = 0
    while count < len(items) and (used := used + min(sizes[count], least)) <= room:
        count += 1
    limit = room
    for taken, smallest in enumerate(sorted(sizes[:count])):
        limit = room // (count - taken)
        if smallest > limit:
            break
        room -= smallest
    return [clip(item, limit - 1) for item in items[:count]]
