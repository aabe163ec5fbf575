"""Codex, headless, through `codex app-server`.

`codex exec` would not do: it reports tokens only at its very end, and has no limit on turns. A
thread with no environment has no shell and no files, whichever tools its model is shown.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from lean_mcp import __version__
from lean_mcp.loop.events import Call, Cost, Ended, Ending
from lean_mcp.loop.program import Json, Program, started
from lean_mcp.loop.session import TOKEN_VARIABLE, Session, SessionSpec, http_failure

_SERVER = "prover"
_OFF = (
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "plugins",
    "sleep_tool",
    "unbounded_connection_retries",
)
_ENDINGS: dict[str, Ending] = {
    "contextWindowExceeded": "turns",
    "flexUnavailable": "transient",
    "internalServerError": "transient",
    "other": "transient",
    "rateLimitExceeded": "transient",
    "serverOverloaded": "transient",
}


class _SessionEnded(Exception):
    def __init__(self, ended: Ended) -> None:
        self.ended = ended


class Codex:
    name = "codex"
    reports_dollars = False
    calls_are_turns = False

    def __init__(self, command: Sequence[str], model: str | None, cache_dir: Path) -> None:
        self._command, self.model, self._cache_dir = command, model, cache_dir

    async def run(self, spec: SessionSpec, session: Session) -> Ended:
        command = [self._command[0], "app-server", *self._command[1:]]
        if key := os.environ.get("CODEX_API_KEY"):
            # The key must not take the place of the user's stored sign-in.
            command += ["-c", 'cli_auth_credentials_store="ephemeral"']
        env = {TOKEN_VARIABLE: spec.tools.token} if spec.tools else {}
        async with started(command, spec.folder, env, self._cache_dir) as program:
            connection = _Connection(program, session)
            try:
                client = {"name": "lean-mcp", "version": __version__}
                hello = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
                await connection.request("initialize", hello)
                await program.send({"method": "initialized"})
                if key:
                    await connection.request(
                        "account/login/start", {"type": "apiKey", "apiKey": key}
                    )
                config = (await connection.request("config/read", {"cwd": str(spec.folder)}))[
                    "config"
                ]
                begun = await connection.request("thread/start", self._thread(spec, config))
                if not spec.shell and begun["thread"].get("environments") != []:
                    return Ended(how="lasting", error="It cannot turn off its shell. Upgrade it.")
                prompt = [{"type": "text", "text": spec.prompt}]
                await connection.request(
                    "turn/start", {"threadId": begun["thread"]["id"], "input": prompt}
                )
                while True:
                    await connection.receive()
            except _SessionEnded as end:
                return end.ended

    def _thread(self, spec: SessionSpec, user_config: Json) -> Json:
        servers: Json = {name: {"enabled": False} for name in user_config.get("mcp_servers") or {}}
        if spec.tools:
            servers[_SERVER] = {
                "url": spec.tools.url,
                "bearer_token_env_var": TOKEN_VARIABLE,
                "required": True,
                "tool_timeout_sec": spec.tools.seconds,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred"],
            }
        off = _OFF if spec.shell else (*_OFF, "shell_tool", "view_image")
        config = {
            **{f"features.{name}": False for name in off},
            "agents.enabled": False,
            "mcp_servers": servers,
            "skills.include_instructions": False,
            "tools.experimental_request_user_input.enabled": False,
            "web_search": "disabled",
        }
        return {
            "model": self.model,
            "cwd": str(spec.folder),
            "ephemeral": True,
            "approvalPolicy": "never",
            "sandbox": "workspace-write" if spec.shell else "read-only",
            "environments": None if spec.shell else [],
            "experimentalRawEvents": True,
            "config": config,
        }


def _tokens(usage: Json) -> Cost:
    cached = usage.get("cachedInputTokens", 0)
    return Cost(
        input_tokens=usage["inputTokens"] - cached,
        cached_tokens=cached,
        output_tokens=usage["outputTokens"],
    )


def _ending(turn: Json) -> Ended:
    if turn["status"] == "completed":
        return Ended(how="finished")
    error = turn.get("error") or {}
    cause, message = error.get("codexErrorInfo") or "other", error.get("message", turn["status"])
    if isinstance(cause, dict):
        [details] = cause.values()
        return Ended(how=http_failure(details.get("httpStatusCode")), error=message)
    return Ended(how=_ENDINGS.get(cause, "lasting"), error=message)


class _Connection:
    def __init__(self, program: Program, session: Session) -> None:
        self._program, self._session = program, session
        self._cost = Cost()
        self._began = False

    async def request(self, method: str, params: Json) -> Json:
        await self._program.send({"id": method, "method": method, "params": params})
        while (message := await self.receive()).get("id") != method:
            pass
        if "error" in message:
            raise _SessionEnded(
                Ended(how="lasting", error=f"{method}: {message['error'].get('message')}")
            )
        self._began = True
        result: Json = message["result"]
        return result

    async def receive(self) -> Json:
        if (message := await self._program.message()) is None:
            error = await self._program.exit_report()
            raise _SessionEnded(Ended(how="transient" if self._began else "lasting", error=error))
        self._session.note_activity()
        match message:
            case {"id": number, "method": _}:
                refusal = {"code": -32601, "message": "Nobody is here to ask."}
                await self._program.send({"id": number, "error": refusal})
            case {"method": "rawResponse/completed", "params": dict(params)}:
                self._session.begin_turn()
                self._cost += _tokens(params["usage"]) if params.get("usage") else Cost()
                self._session.used(self._cost)
                self._session.count_turn()
            case {"method": "item/completed", "params": {"item": dict(item)}}:
                self._item(item)
            case {"method": "turn/completed", "params": {"turn": dict(turn)}}:
                raise _SessionEnded(_ending(turn))
        return message

    def _item(self, item: Json) -> None:
        """Calls of our own tools are recorded where they are served."""
        if item["type"] == "agentMessage":
            self._session.say(item["text"])
        elif item["type"] in ("commandExecution", "fileChange"):
            self._session.called(
                Call(
                    tool=item["type"],
                    arguments={key: item[key] for key in ("command", "changes") if key in item},
                    reply=item.get("aggregatedOutput") or "",
                    is_error=item.get("status") != "completed",
                )
            )
