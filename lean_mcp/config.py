"""Loads the settings: flags win over `LEAN_MCP_*` variables, which win over a TOML file.

No file in the project is read unless the operator names it. An agent can write there, and must
not be able to loosen the sandbox or the judge.
"""

import argparse
import difflib
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import platformdirs
from pydantic import ValidationError

from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

_PREFIX = "LEAN_MCP_"
_DEST = "setting_"  # Keeps settings apart from a command's own arguments.
_FIELDS = Settings.model_fields


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_list(name: str) -> bool:
    return get_origin(_FIELDS[name].annotation) in (tuple, list, set, frozenset)


def _is_text(name: str) -> bool:
    return _FIELDS[name].annotation is str


def add_setting_flags(parser: argparse.ArgumentParser, *, listed: bool = True) -> None:
    """One flag for each setting, except where the command has its own flag of that name."""
    hidden = None if listed else argparse.SUPPRESS
    group = parser.add_argument_group(
        "settings (also LEAN_MCP_NAME, or a key in the config file)",
        None if listed else "Any that `lean-mcp --help` lists, such as --project or --timeout.",
    )
    group.add_argument(
        "--config", default=argparse.SUPPRESS, metavar="FILE", help=hidden or "A TOML file"
    )
    for name, field in _FIELDS.items():
        how: dict[str, Any]
        if field.annotation is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif get_origin(field.annotation) is Literal:
            how = {"metavar": "|".join(get_args(field.annotation))}
        else:
            how = {"metavar": "X,Y" if _is_list(name) else "X"}
        default = f" (default: {field.default})" if field.default not in (None, (), "", {}) else ""
        text = hidden or f"{field.description}{default}".replace("%", "%%")
        try:
            group.add_argument(
                _flag(name), dest=_DEST + name, default=argparse.SUPPRESS, help=text, **how
            )
        except argparse.ArgumentError:
            continue


def load_settings(args: argparse.Namespace, environ: Mapping[str, str]) -> Settings:
    named = getattr(args, "config", None) or environ.get(_PREFIX + "CONFIG")
    file = Path(named or platformdirs.user_config_path("lean-mcp") / "config.toml").expanduser()
    values = _read(file) if named or file.exists() else {}
    sources = {name: f"{name} in {file}" for name in values}
    for name in _FIELDS:
        variable = _PREFIX + name.upper()
        given = (
            (variable, environ.get(variable)),
            (_flag(name), getattr(args, _DEST + name, None)),
        )
        for source, value in given:
            # An empty variable counts as unset, unless the setting can be empty.
            if value not in (None, "") or (value == "" and (_is_list(name) or _is_text(name))):
                if _is_list(name):
                    value = [item.strip() for item in str(value).split(",") if item.strip()]
                values[name], sources[name] = value, source
    _warn_of_misspellings(environ)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = []
        for detail in error.errors():
            name = str(detail["loc"][0]) if detail["loc"] else "settings"
            why = detail["msg"] if name in _FIELDS else f"no such setting{_suggestion(name)}"
            problems.append(f"{sources.get(name, name)}: {why}")
        raise LeanMcpError("\n".join(problems)) from error


def flags_as_variables(args: argparse.Namespace, settings: Settings) -> dict[str, str]:
    """The settings that came as flags, for a process that will start in any folder."""
    values = settings.model_dump(mode="json")
    variables = {
        _PREFIX + name.upper(): ",".join(value) if _is_list(name) else str(value)
        for name, value in values.items()
        if hasattr(args, _DEST + name)
    }
    if hasattr(args, "config"):
        variables[_PREFIX + "CONFIG"] = str(Path(args.config).expanduser().absolute())
    return variables


def _read(file: Path) -> dict[str, Any]:
    """Its keys. A relative path in it starts at the file's folder."""
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LeanMcpError(f"Cannot read the config file {file}: {error}") from error

    def anchored(value: object) -> object:
        if isinstance(value, list):
            return list(map(anchored, value))
        return file.parent / Path(value).expanduser() if isinstance(value, str) else value

    for name in values.keys() & _FIELDS.keys():
        annotation = _FIELDS[name].annotation
        if Path in (annotation, *get_args(annotation)):
            values[name] = anchored(values[name])
    return values


def _suggestion(name: str) -> str:
    close = difflib.get_close_matches(name, _FIELDS, n=1, cutoff=0.8)
    return f"; did you mean {close[0]}?" if close else ""


def _warn_of_misspellings(environ: Mapping[str, str]) -> None:
    # Not an error: other Lean servers use this prefix too.
    for variable in environ:
        name = variable.removeprefix(_PREFIX).lower()
        if variable.startswith(_PREFIX) and name not in _FIELDS and (hint := _suggestion(name)):
            print(f"lean-mcp: {variable} is not a setting{hint}", file=sys.stderr)
