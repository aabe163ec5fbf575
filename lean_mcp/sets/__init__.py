"""Problem sets, read as they are published."""

from lean_mcp.sets.putnam import require_hidden
from lean_mcp.sets.reading import from_row, read
from lean_mcp.sets.task import BadRow, Task

__all__ = ["BadRow", "Task", "from_row", "read", "require_hidden"]
