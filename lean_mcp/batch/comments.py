"""An attempt without its comments and blank lines, so that more attempts are equal or start alike.

Every token keeps its column, and the line break before it. Where that may not be all that Lean sees
of them, the text is left as it is.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lean_mcp.api.tokens import comment_end
from lean_mcp.problems.rows import Reason, Result
from safeverify.verdict import Rule

_OPENING = re.compile(r"--|/-")
_PLAIN_OPENING = re.compile(r"(?<![^ \n])(?:--|/-[-!\s\w])")
"""Joined to another symbol, it may be part of a token."""
_DOUBT = re.compile(
    r'["«]'  # A comment's marks mean nothing in a string or a name.
    r"|guard_msgs|warningAsError|[eE]lab|run_|#eval|\bLean\b"  # Linters and programs read comments.
    r"|(?:panic|unreachable|assert)!"  # These put their line's number in the term.
    r"|[\r\ufeff]|\n'"  # Trimming could make a line end, a file's mark or a character of these.
)
_REST_OF_LINE = re.compile(r" *(?:\n|\Z)")
_PLACE = re.compile(r"(?<=\bline )\d+")
_STOPS = (Rule.TIMEOUT.value, Rule.CRASH.value)


@dataclass(frozen=True)
class Uncommented:
    text: str
    lines: Sequence[int] = ()
    """The original number of each line. Empty if they are the same."""

    def located(self, result: Result) -> Result:
        """With the line numbers of the original."""
        return replace(result, reasons=tuple(map(self._moved, result.reasons)))

    def _moved(self, reason: Reason) -> Reason:
        message = reason.message
        if reason.rule in _STOPS:  # These say in words where Lean was.
            message = _PLACE.sub(lambda found: str(self._line(int(found[0]))), message, 1)
        return Reason(reason.rule, reason.line and self._line(reason.line), message)

    def _line(self, number: int) -> int:
        return self.lines[min(number, len(self.lines)) - 1] if self.lines else number


def uncommented(text: str) -> Uncommented:
    """`text` has `\\n` line ends. Docstrings stay, since they are tokens."""
    pieces, at = [], 0
    kept_lines: set[int] = set()
    line = 1
    while True:
        found = _OPENING.search(text, at)
        code = text[at : found.start() if found else None]
        if _DOUBT.search(code) or (found and not _PLAIN_OPENING.match(text, found.start())):
            return Uncommented(text)
        pieces.append(code)
        line += code.count("\n")
        if not found:
            break
        start = found.start()
        if found[0] == "--":
            at = end if (end := text.find("\n", start)) >= 0 else len(text)
            continue
        if (stop := comment_end(text, start)) is None:
            return Uncommented(text)
        at, breaks = stop, text.count("\n", start, stop)
        if text[start + 2] in "-!" or not _REST_OF_LINE.match(text, stop):
            pieces.append(text[start:stop])
            kept_lines.update(range(line, line + breaks))
        else:
            pieces.append("\n" * breaks)
        line += breaks
    numbered = enumerate("".join(pieces).split("\n"), 1)
    trimmed = ((n, whole if n in kept_lines else whole.rstrip(" ")) for n, whole in numbered)
    left = {n: rest for n, rest in trimmed if rest or n in kept_lines}
    return Uncommented("".join(f"{rest}\n" for rest in left.values()), [*left, line])
