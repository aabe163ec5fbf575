"""Renders a page of the report from `templates/`, and writes it."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from lean_mcp.errors import LeanMcpError

_TITLE = b"<title>lean-mcp report"

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    # The only floats that reach a template unformatted are coordinates.
    finalize=lambda value: f"{value:.1f}" if isinstance(value, float) else value,
)


def write_page(file: Path, page: str) -> None:
    """It replaces only an earlier report."""
    try:
        if file.is_file() and (old := file.read_bytes()) and _TITLE not in old[:1000]:
            raise LeanMcpError(f"{file} exists and is no report. Choose another file.")
        file.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise LeanMcpError(f"Cannot write {file}: {error.strerror}.") from None
