"""Gives a call in an earlier release's journal the fields that it lacks.

That release recorded only a reply's text. This is the one place that reads such text. It follows
the wording of that release, whatever replies say now.
"""

from lean_mcp.loop.events import Call


def migrated(call: Call) -> Call:
    """A call that has the fields, or that is of one of the agent's own tools, stays as it is."""
    if "status" in call.model_fields_set or not call.tool.startswith("lean_"):
        return call
    status = "error" if call.is_error else "".join(call.reply[:20].split()[:1])
    lines = call.reply.splitlines() if call.tool == "lean_plan" else []
    parts = (line.partition(" waits for ") for line in lines)
    waiting = {goal: lemmas.split(", ") for goal, found, lemmas in parts if found}
    return call.model_copy(update={"status": status, "waiting": waiting})
