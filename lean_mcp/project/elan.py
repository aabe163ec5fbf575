"""Reads elan's own files, so that a start does not have to run it."""

import os
import tomllib
from pathlib import Path

from lean_mcp.errors import LeanMcpError


def home() -> Path:
    return Path(os.environ.get("ELAN_HOME") or Path.home() / ".elan").absolute()


def settings_file() -> Path:
    return home() / "settings.toml"


def overrides() -> dict[Path, str]:
    """The toolchain that `elan override set` has given to each folder."""
    try:
        table = tomllib.loads(settings_file().read_text(encoding="utf-8")).get("overrides", {})
        return {Path(folder): name for folder, name in table.items() if isinstance(name, str)}
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # This user has no elan.
        return {}
    except (OSError, ValueError, AttributeError) as error:
        raise LeanMcpError(f"Cannot read elan's settings, {settings_file()}: {error}") from error
