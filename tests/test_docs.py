"""The docs agree with the code: generated pages are current, and links and paths lead somewhere."""

import re
from pathlib import Path

import pytest

from tools import reference

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/*/*/README.md")])
FOLDERS = "lean_mcp|safeverify|tests|tools|configs|docs|\\.github|\\.ci"
PATH = re.compile(rf"(?<![\w./-])(?:{FOLDERS})/[\w./*{{,}}-]*")
NOT_PATHS = {"tools/list"}  # An MCP method.


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def expanded(path):
    """As a shell expands `test_{a,b}.py`."""
    if braces := re.fullmatch(r"(.*)\{(.*)\}(.*)", path):
        return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    return [path]


def links(page):
    """The file and anchor of each link within the repository."""
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("name", ["tools.md", "settings.md", "commands.md"])
def test_a_generated_page_is_current(name):
    page = reference.FOLDER / name
    assert page.read_text(encoding="utf-8") == reference.pages()[page], "python -m tools.reference"


def test_every_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_every_path_and_module_in_the_docs_exists():
    missing = []
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        paths = {path.rstrip(".,/") for found in PATH.findall(text) for path in expanded(found)}
        modules = re.findall(r"python -m (tools[\w.]*\w)", text)
        missing += [(page.name, path) for path in paths - NOT_PATHS if not any(ROOT.glob(path))]
        for module in modules:
            path = ROOT / module.replace(".", "/")
            if not (path.is_dir() or path.with_suffix(".py").exists()):
                missing.append((page.name, module))
    assert not missing


def test_every_page_that_the_code_names_exists():
    patterns = ["lean_mcp/**/*.py", "lean_mcp/**/*.lean", "safeverify/**/*.py", "tools/**/*.py"]
    missing = [
        (file.name, page)
        for pattern in patterns
        for file in ROOT.glob(pattern)
        for page in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))
        if not (ROOT / page).exists()
    ]
    assert not missing


def test_every_source_file_that_the_internals_name_exists():
    files = [
        file for top in ("lean_mcp", "safeverify", "tools") for file in (ROOT / top).rglob("*")
    ]
    missing = [
        (page.name, name)
        for page in ROOT.glob("docs/internals/*.md")
        for name in re.findall(r"`(?!tests/|lakefile)(\w[\w/]*\.(?:py|lean))`", prose(page))
        if not any(file.as_posix().endswith(f"/{name}") for file in files)
    ]
    assert not missing
