"""Any program as the agent. It gets the prompt on stdin and the tools' address in variables.

What it prints is the model's text, but for lines `{"usage": {...}}`, which add to the cost.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from lean_mcp.loop.events import Cost, Ended
from lean_mcp.loop.program import as_object, started
from lean_mcp.loop.session import TOKEN_VARIABLE, Session, SessionSpec

# No permission and bad configuration in sysexits.h; the shell's "cannot run" and "not found".
_LASTING = (77, 78, 126, 127)


class CommandAgent:
    reports_dollars = True
    calls_are_turns = True

    def __init__(self, command: Sequence[str], model: str | None, cache_dir: Path) -> None:
        self._command, self.model, self._cache_dir = command, model, cache_dir
        self.name = Path(command[0]).name  # Its arguments may hold a key.

    async def run(self, spec: SessionSpec, session: Session) -> Ended:
        env = {
            "LEAN_MCP_ROLE": spec.role,
            "LEAN_MCP_PROBLEM": spec.problem,
            "LEAN_MCP_FILE": os.fspath(spec.working_file),
            "LEAN_MCP_MODEL": self.model or "",
        }
        if spec.tools:
            env |= {"LEAN_MCP_URL": spec.tools.url, TOKEN_VARIABLE: spec.tools.token}
        prompt, cost = spec.prompt.encode(), Cost()
        async with started(self._command, Path.cwd(), env, self._cache_dir, prompt) as program:
            while line := await program.line():
                session.note_activity()
                if (usage := as_object(line).get("usage")) is None:
                    session.say(line.decode(errors="replace").rstrip())
                    continue
                try:
                    cost += Cost.model_validate(usage, extra="forbid")
                except ValidationError:
                    known = ", ".join(Cost.model_fields)
                    return Ended(how="lasting", error=f"A usage has only {known}, none negative.")
                session.begin_turn()
                session.used(cost)
            if (code := await program.job.wait()) == 0:
                return Ended(how="finished")
            error = await program.exit_report()
        return Ended(how="lasting" if code in _LASTING else "transient", error=error)
