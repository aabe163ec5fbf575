"""The MCP prompts. Their texts are in `prompt_texts.py`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from lean_mcp.server import prompt_texts


@dataclass(frozen=True)
class _Prompt:
    text: Callable[..., str]
    description: str
    required: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)


_PROBLEM = {"problem": "The name given to lean_problem"}
PROMPTS = {
    "prove": _Prompt(
        prompt_texts.prove,
        "Prove a problem, until the judge accepts it",
        {"problem": "A locked problem's name, a file or a statement"},
    ),
    "change_project": _Prompt(
        prompt_texts.change_project,
        "Change a project across files, and audit what that did to its meaning",
        {"task": "What to do, in words"},
    ),
    "formalize": _Prompt(
        prompt_texts.formalize,
        "State an informal problem in Lean, and check the statement against the text",
        {"text": "The problem in words"},
    ),
    "review_sketch": _Prompt(
        prompt_texts.review_sketch,
        "Find the lemmas of a plan that are false or no easier than their goal",
        _PROBLEM,
        {"goal": "Only this goal's sketches"},
    ),
    "reflect": _Prompt(
        prompt_texts.reflect,
        "Turn a failed attempt into notes for the next one",
        _PROBLEM,
        {"transcript": "The attempt, if it is not this conversation"},
    ),
}


async def list_prompts(
    _: ServerRequestContext[Any], __: types.PaginatedRequestParams | None
) -> types.ListPromptsResult:
    return types.ListPromptsResult(
        prompts=[
            types.Prompt(
                name=name,
                description=prompt.description,
                arguments=[
                    types.PromptArgument(
                        name=key, description=about, required=key in prompt.required
                    )
                    for key, about in (prompt.required | prompt.optional).items()
                ],
            )
            for name, prompt in PROMPTS.items()
        ]
    )


async def get_prompt(
    _: ServerRequestContext[Any], params: types.GetPromptRequestParams
) -> types.GetPromptResult:
    if (prompt := PROMPTS.get(params.name)) is None:
        why = f"There is no prompt {params.name[:100]}. There are: {', '.join(PROMPTS)}."
        raise MCPError(types.INVALID_PARAMS, why)
    given = {key: text for key, text in (params.arguments or {}).items() if text.strip()}
    if not prompt.required.keys() <= given.keys() <= (prompt.required | prompt.optional).keys():
        takes = ", ".join([*prompt.required, *(f"{key} (optional)" for key in prompt.optional)])
        raise MCPError(types.INVALID_PARAMS, f"{params.name} takes: {takes}.")
    message = types.PromptMessage(role="user", content=types.TextContent(text=prompt.text(**given)))
    return types.GetPromptResult(description=prompt.description, messages=[message])
