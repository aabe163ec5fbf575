"""An MCP server that turns a coding agent into a Lean 4 prover, and its Python API.

The API's names are loaded when first used, since every `lean-mcp` command imports this file.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lean_mcp.sdk import (
        AsyncLean,
        Attempt,
        Audit,
        BadRow,
        DeclarationContext,
        Described,
        Edit,
        Edited,
        Fixed,
        FixedProject,
        FolderVerdict,
        Lean,
        LeanMcpError,
        OpenedFolder,
        ProjectReport,
        Refactored,
        Report,
        Result,
        Reward,
        RewardFault,
        Task,
        compute_score,
        extract_code,
    )

__version__ = "0.1.0"
__all__ = [
    "AsyncLean",
    "Attempt",
    "Audit",
    "BadRow",
    "DeclarationContext",
    "Described",
    "Edit",
    "Edited",
    "Fixed",
    "FixedProject",
    "FolderVerdict",
    "Lean",
    "LeanMcpError",
    "OpenedFolder",
    "ProjectReport",
    "Refactored",
    "Report",
    "Result",
    "Reward",
    "RewardFault",
    "Task",
    "compute_score",
    "extract_code",
]

if not TYPE_CHECKING:  # A type checker would take it to mean that every name exists.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("lean_mcp.sdk"), name)
