"""The error for a call that could not be carried out. Lean's verdicts are never errors."""


class LeanMcpError(Exception):
    """Its message is shown to the agent or user as it is, so it says what to do."""
