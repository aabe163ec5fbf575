"""From what a model wrote to a file for the judge.

These are guesses about text that may not be Lean at all. They only choose the file: the judge then
holds it to the statement, so a wrong guess cannot pass a wrong proof.
"""

import inspect
import re
import textwrap

from lean_mcp.engine.source import normalise

_FENCE = re.compile(r"(?<!`)```++[ \t]*+([\w+-]*+)[ \t]*+$", re.M)
_IMPORT = re.compile(r"^(?:(?:public |meta )*import [A-Z«]|module$|prelude$)", re.M)
_NAMED = (
    r"(?:@\[[^\]\n]*\]\s*)?(?:(?:private|protected|public|noncomputable) )*"
    r"(?:theorem|lemma|def|abbrev|structure|class|inductive|namespace) +([^\s:({\[]+)"
)
_DECLARED = re.compile(f"^{_NAMED}", re.M)
_DOCUMENTED = re.compile(rf"^(?:/--(?:(?!-/).)*-/\s*)?{_NAMED}", re.M | re.S)
_BY = re.compile(r"\s*(?::=\s*)?by\b")
_CONTINUED = re.compile(r"\A(?:[·.] |calc\b)|(?:\bby|\bwith|=>|:=|[,\[(⟨:]|<;>)\Z")


def extract_code(completion: str) -> str:
    """The last Lean code block after any reasoning; else the last plain one; else all the text.

    If the prompt opened the block, the code is what comes before the lone closing fence.
    """
    text = normalise(completion).rpartition("</think>")[2]
    parts = _FENCE.split(text)  # Text, then a language and more text for each fence.
    blocks = list(zip(parts[1::4], parts[2::4], strict=True))
    if len(parts) == 3 and not parts[1] and parts[0].strip() and not _DECLARED.search(parts[2]):
        return parts[0]
    for languages in (("lean", "lean4"), ("",)):
        if found := [code for language, code in blocks if language.lower() in languages]:
            # The closing fence may share the code's last line.
            return textwrap.dedent(found[-1].partition("```")[0]).strip("\n") + "\n"
    return text.partition("```")[0]


def has_header(text: str) -> bool:
    return _IMPORT.search(text) is not None


def whole_file(statement: str, code: str) -> str:
    """`code` is a whole file, or declarations without the header, or what replaces the `sorry`."""
    code = normalise(code)
    if has_header(code):
        return code
    restated = {name.removesuffix(".disproof") for name in _DECLARED.findall(code)}
    # Namespaces let a name come twice, and what is to be proved comes last.
    starts = {found[1]: found.start() for found in _DOCUMENTED.finditer(statement)}
    if common := restated & starts.keys():
        above = statement[: min(starts[name] for name in common)]
        return code if code.startswith(above) else above + code
    before, hole, after = statement.rpartition("sorry")
    if not hole:
        return code
    before = before.rstrip()
    if not before.endswith("by"):
        return f"{before} {code.lstrip(' ').removeprefix(':=').rstrip()}{after}"
    if by := _BY.match(code):
        code = code[by.end() :]
    return f"{before}\n{textwrap.indent(_aligned(code.rstrip()), '  ')}{after}"


def _aligned(tactics: str) -> str:
    """Stripping a completion takes the indentation from its first line only."""
    first = tactics.partition("\n")[0]
    if first.strip() and not first.startswith("  ") and not _CONTINUED.search(first.strip()):
        return inspect.cleandoc(tactics)
    return textwrap.dedent(tactics).lstrip("\n")
