"""Claude Code, headless, in its `stream-json` protocol.

Tokens are read from each response as it streams. Dollars are the client's own estimate, which is
asked for after each response, so that a session that is killed has its cost on record.
"""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio

from lean_mcp.loop.events import Call, Cost, Ended
from lean_mcp.loop.program import Json, Program, started
from lean_mcp.loop.session import TOKEN_VARIABLE, Session, SessionSpec, http_failure

_OURS = "mcp__lean"
_SHELL = "Bash,Read,Edit,Write,Glob,Grep"
_INTERRUPT_SECONDS = 3
_ENV = {
    # Else an `@path` that the agent writes into its notes brings that file into the next prompt.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
}


class Claude:
    name = "claude"
    reports_dollars = True
    calls_are_turns = False

    def __init__(self, command: Sequence[str], model: str | None, cache_dir: Path) -> None:
        self._command, self.model, self._cache_dir = command, model, cache_dir

    def _arguments(self, spec: SessionSpec) -> list[str]:
        servers, own = {}, _SHELL if spec.shell else ""
        if spec.tools:
            servers["lean"] = {
                "type": "http",
                "url": spec.tools.url,
                "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
                "timeout": round(spec.tools.seconds * 1000),
                "alwaysLoad": True,
            }
        flags = {
            "input-format": "stream-json",
            "output-format": "stream-json",
            "mcp-config": json.dumps({"mcpServers": servers}),
            "tools": own,
            "allowedTools": f"{_OURS},{own}".rstrip(","),
            "permission-mode": "dontAsk",
            "settings": '{"disableAllHooks": true}',
            "max-turns": str(spec.turns),
        }
        if self.model:
            flags["model"] = self.model
        if spec.dollars < math.inf:
            flags["max-budget-usd"] = f"{spec.dollars + 1e-6:.6f}"
        return [
            *(part for flag, value in flags.items() for part in (f"--{flag}", value)),
            "--print",
            "--verbose",
            "--include-partial-messages",
            "--strict-mcp-config",
            "--disable-slash-commands",
            "--no-session-persistence",
        ]

    async def run(self, spec: SessionSpec, session: Session) -> Ended:
        command = [self._command[0], *self._arguments(spec), *self._command[1:]]
        env = _ENV | ({TOKEN_VARIABLE: spec.tools.token} if spec.tools else {})
        async with started(command, spec.folder, env, self._cache_dir) as program:
            stream = _Stream(program, spec, session)
            try:
                message = {"role": "user", "content": spec.prompt}
                await program.send({"type": "user", "message": message})
                return await stream.read()
            except anyio.get_cancelled_exc_class():
                # Its last message has the cost of all that it has used.
                with anyio.move_on_after(_INTERRUPT_SECONDS, shield=True):
                    await stream.ask("interrupt")
                    await stream.read()
                raise


def _tokens(usage: Json) -> Cost:
    def count(key: str) -> int:
        return usage.get(key) or 0

    return Cost(
        input_tokens=count("input_tokens") + count("cache_creation_input_tokens"),
        cached_tokens=count("cache_read_input_tokens"),
        output_tokens=count("output_tokens"),
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return str(content or "")


class _Stream:
    def __init__(self, program: Program, spec: SessionSpec, session: Session) -> None:
        self._program, self._spec, self._session = program, spec, session
        self._earlier = Cost()
        self._usage: Json = {}
        """Of the latest response."""
        self._dollars: float | None = None
        self._own_calls: dict[str, Json] = {}
        self._began = False

    async def ask(self, what: str, **more: object) -> None:
        request = {"subtype": what, **more}
        await self._program.send(
            {"type": "control_request", "request_id": what, "request": request}
        )

    async def read(self) -> Ended:
        while message := await self._program.message():
            self._session.note_activity()
            match message:
                case {"type": "system", "subtype": "init", "mcp_servers": list(servers)}:
                    self._began = True
                    if self._spec.tools and not any(s["status"] == "connected" for s in servers):
                        return Ended(how="transient", error="It could not connect to the tools.")
                case {"type": "stream_event", "event": dict(event)}:
                    await self._event(event)
                case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                    if message["message"].get("model") != "<synthetic>":
                        for block in blocks:
                            self._block(block, message["type"])
                case {"response": {"response": {"session": {"total_cost_usd": dollars}}}}:
                    self._report(dollars)
                case {"type": "result"}:
                    return self._result(message)
        error = await self._program.exit_report()
        return Ended(how="transient" if self._began else "lasting", error=error)

    async def _event(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self._session.begin_turn()
                self._earlier += _tokens(self._usage)
                self._usage = usage
            case {"type": "message_delta", "usage": dict(usage)}:
                self._usage |= {key: value for key, value in usage.items() if value}
                self._report()
            case {"type": "message_stop"}:
                await self.ask("get_usage", skip_behaviors=True)

    def _report(self, dollars: float | None = None) -> None:
        self._dollars = self._dollars if dollars is None else max(dollars, self._dollars or 0)
        self._session.used(self._earlier + _tokens(self._usage) + Cost(dollars=self._dollars))

    def _block(self, block: Json, speaker: str) -> None:
        """Calls of our own tools are recorded where they are served."""
        match block:
            case {"type": "text", "text": str(text)} if speaker == "assistant":
                self._session.say(text)
            case {"type": "tool_use", "name": str(name)} if not name.startswith(f"{_OURS}__"):
                self._own_calls[block["id"]] = block
            case {"type": "tool_result", "tool_use_id": key} if key in self._own_calls:
                asked = self._own_calls.pop(key)
                self._session.called(
                    Call(
                        tool=asked["name"],
                        arguments=asked["input"],
                        reply=_text(block.get("content")),
                        is_error=bool(block.get("is_error")),
                    )
                )

    def _result(self, result: Json) -> Ended:
        # The client's sum also has the responses that did not stream.
        if (whole := _tokens(result.get("usage") or {})).tokens > (
            self._earlier + _tokens(self._usage)
        ).tokens:
            self._earlier, self._usage = whole, {}
        self._report(result.get("total_cost_usd"))
        match result:
            case {"subtype": "error_max_turns"} | {"terminal_reason": "prompt_too_long"}:
                return Ended(how="turns")
            case {"subtype": "error_max_budget_usd"}:
                return Ended(how="budget")
            case {"is_error": True}:
                error = result.get("result") or "; ".join(result.get("errors") or [])
                return Ended(how=http_failure(result.get("api_error_status")), error=error)
        return Ended(how="finished")
