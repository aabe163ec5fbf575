"""Writes the reference pages for tools, settings and commands from their definitions in the code.

Run `python -m tools.reference` after changing one of those. A test fails until you do.
"""

import argparse
import importlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from lean_mcp.cli.main import COMMANDS, COULD_NOT_RUN, INTERRUPTED
from lean_mcp.server.app import INSTRUCTIONS, TOOLS
from lean_mcp.server.prompts import PROMPTS
from lean_mcp.settings import Settings

FOLDER = Path(__file__).parent.parent / "docs" / "reference"

_NOTICE = "<!-- Written by `python -m tools.reference`. Edit the code, not this page. -->"

# The real defaults depend on the machine that runs this program.
_LINUX_FOLDERS = {"cache_dir": "~/.cache/lean-mcp", "data_dir": "~/.local/share/lean-mcp"}

_TOOLS_INTRO = """\
These are the tools and prompts as a client lists them. The [guide](../guide/tools.md) shows how to
use them, and [Replies](replies.md) has the rules for what they answer.

Some arguments mean the same in every tool. `path` is a file, relative to the project. `line` and
`column` start at 1. `state` is a name such as `s1` from an earlier reply, `problem` is a name that
`lean_problem` has locked, and `timeout` is in seconds."""

_SETTINGS_INTRO = """\
Each setting can be a flag, a variable or a key in the config file. A flag wins over a variable,
which wins over the file.

```sh
lean-mcp --worker-memory-mb 4096
LEAN_MCP_WORKER_MEMORY_MB=4096 lean-mcp
echo 'worker_memory_mb = 4096' >> ~/.config/lean-mcp/config.toml
```

`--config FILE` or `LEAN_MCP_CONFIG` names another file, such as a copy of
[this example](../../configs/lean-mcp.toml). A relative path in the file starts at the file's
folder. In flags and variables, commas separate the items of a list. A flag such as `--no-watch`
turns a setting off. The folders shown here are Linux's, and `lean-mcp --help` shows yours."""

_COMMANDS_INTRO = f"""\
Every command also takes any [setting](settings.md) as a flag. Progress goes to stderr. A command
exits with 0 on success, 1 for any other result, {COULD_NOT_RUN} if it could not be carried out,
and {INTERRUPTED} if it was interrupted."""


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(head), "|" + "---|" * len(head), *map(line, rows)])


def _codes(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return _codes(schema["enum"])
    return f"list of {_type(schema['items'])}" if "items" in schema else str(schema["type"])


def _tools() -> Iterator[str]:
    yield from ("# Tools", _TOOLS_INTRO)
    for tool in TOOLS.values():
        schema = tool.input_schema()
        rows = [
            (
                f"`{name}`" + (" (required)" if name in schema.get("required", ()) else ""),
                _type(argument),
                argument.get("description", ""),
            )
            for name, argument in schema["properties"].items()
        ]
        yield from (f"## `{tool.name}`", tool.description)
        yield _table(("argument", "type", "note"), rows)
    yield "## Prompts"
    yield _table(
        ("prompt", "arguments", "optional", "asks the model to"),
        (
            (f"`{name}`", _codes(prompt.required), _codes(prompt.optional), prompt.description)
            for name, prompt in PROMPTS.items()
        ),
    )
    yield from ("## Instructions", "The server gives the model this text when a session starts.")
    yield "\n>\n".join(f"> {paragraph}" for paragraph in INSTRUCTIONS.splitlines())


def _default(name: str, field: FieldInfo) -> str:
    value = _LINUX_FOLDERS.get(name, field.default)
    if value in (None, (), {}):
        return ""
    if isinstance(value, tuple):
        return f"`{','.join(value)}`"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _meaning(field: FieldInfo) -> str:
    """The description, and the values to choose from if the setting or its items have few."""
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            return f"{field.description}. Values: {_codes(get_args(kind))}."
    return f"{field.description}."


def _settings() -> Iterator[str]:
    yield from ("# Settings", _SETTINGS_INTRO)
    yield _table(
        ("setting", "default", "meaning"),
        (
            (f"`{name}`", _default(name, field), _meaning(field))
            for name, field in Settings.model_fields.items()
        ),
    )


def _spelling(action: argparse.Action) -> str:
    """As it is typed. argparse's own formatting differs between Python releases."""
    flags = ", ".join(action.option_strings)
    if action.nargs == 0:
        return flags
    value = "|".join(action.choices or ()) or str(action.metavar or action.dest.upper())
    if flags:
        return f"{flags} {value}"
    return {"?": "[{}]", "*": "[{}...]", "+": "{}..."}.get(str(action.nargs), "{}").format(value)


def _commands() -> Iterator[str]:
    yield from ("# Commands", _COMMANDS_INTRO)
    for name, summary in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"lean_mcp.cli.{name}").add_arguments(parser)
        actions = parser._actions
        usage = [_spelling(a) for a in actions if a.required or not a.option_strings]
        yield from (f"## `{name}`", f"```\n{' '.join(['lean-mcp', name, *usage])}\n```")
        yield f"{summary[0].upper()}{summary[1:]}. {parser.epilog or ''}".strip()
        if actions:
            rows = ((f"`{_spelling(action)}`", action.help or "") for action in actions)
            yield _table(("argument", "meaning"), rows)


def pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    blocks = {"tools.md": _tools(), "settings.md": _settings(), "commands.md": _commands()}
    return {FOLDER / name: "\n\n".join([_NOTICE, *page]) + "\n" for name, page in blocks.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
