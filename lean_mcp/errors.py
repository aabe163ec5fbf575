"""The errors of lean-mcp. Lean's verdicts are never errors."""


class LeanMcpError(Exception):
    """A call could not be carried out. The caller sees the message, so it says what to do."""


class Unfinished(LeanMcpError):
    """Lean did not get to the end of a text. A caller that makes a report puts this in it."""
