"""Changes one member of a JSON text, which may have comments and trailing commas.

All other characters stay as they are. The standard decoder does the parsing, on a copy in which
spaces stand for the comments and trailing commas, so that every position holds for the original.
Each function raises `ValueError` for a text that is no JSON object.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value: int
    end: int


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)


def _plain(text: str) -> str:
    return _blank(_TRAILING_COMMAS, _blank(_COMMENTS, text))


def _skip(plain: str, position: int) -> int:
    gap = _GAP.match(plain, position)
    return gap.end() if gap else position


def _object(text: str, path: Sequence[str]) -> tuple[int, list[_Member], int]:
    """The places of its braces, and its members between them."""
    plain = _plain(text)
    opening = _member(text, path).value if path else _skip(plain, 0)
    members = []
    position = opening + 1
    while plain[start := _skip(plain, position)] != "}":
        key, position = _DECODER.raw_decode(plain, start)
        _, position = _DECODER.raw_decode(plain, value := _skip(plain, position))
        members.append(_Member(key, start, value, position))
    return opening, members, start


def _member(text: str, path: Sequence[str]) -> _Member:
    return {member.key: member for member in _object(text, path[:-1])[1]}[path[-1]]


def load(text: str) -> dict[str, Any]:
    value = json.loads(_plain(text)) if text.strip() else {}
    if not isinstance(value, dict):
        raise ValueError("it does not hold a JSON object")
    return value


def put(text: str, path: Sequence[str], value: object) -> str:
    """Sets a member of an object that exists."""
    text = text if text.strip() else "{}\n"
    opening, members, closing = _object(text, path[:-1])
    unit = found[0] if (found := _INDENT.search(text)) else "  "
    line = "\n" + unit * len(path)
    written = json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", line)
    if old := {member.key: member for member in members}.get(path[-1]):
        return text[: old.value] + written + text[old.end :]
    new = f"{line}{json.dumps(path[-1])}: {written}"
    if members:
        # In front, so that no comma has to go between another member and its comment.
        bare = _blank(_COMMENTS, text)
        end_of_line = bare.find("\n", opening, members[0].start)
        clear = end_of_line >= 0 and "/*" not in text[opening:end_of_line]
        place = end_of_line if clear else opening + 1
        return f"{text[:place]}{new},{text[place:]}"
    inside = text[opening + 1 : closing].rstrip()
    return text[: opening + 1] + inside + new + line.removesuffix(unit) + text[closing:]


def drop(text: str, path: Sequence[str]) -> str:
    """Removes a member. Comments around it stay."""
    opening, members, closing = _object(text, path[:-1])
    member, bare = _member(text, path), _blank(_COMMENTS, text)
    start = re.sub(r"\n[ \t]*\Z", "", text[: member.start])
    if "//" in start.rpartition("\n")[2] and not re.match(r",?[ \t]*\n", text[member.end :]):
        start += "\n"
    if bare[member.end :].lstrip().startswith(","):
        comma = bare.index(",", member.end)
        return start + text[member.end : comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = bare.rindex(",", 0, member.start)
        return start[:comma] + start[comma + 1 :] + text[member.end :]
    if (start[opening + 1 :] + text[member.end : closing]).strip():
        return start + text[member.end :]
    return text[: opening + 1] + text[closing:]
