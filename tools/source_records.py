"""Index records from a library's sources, so that ranking can be scored without building it.

This is an approximation by regular expressions, for benchmarks only. It has the declarations that
are written out, with those of `to_additive`. It guesses the names of anonymous instances, and a
statement's constants are the names and signs in its text.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from lean_mcp.engine.operations.searching import DeclarationKind, IndexedDeclaration, ModuleRecord
from lean_mcp.search.formulas import NOTATION, is_constant, nestings, outlines, parse, tokens

_COMMENT = re.compile(r"/-(?:[^/-]+|/-.*?-/|/(?!-)|-(?!/))*+-/|--[^\n]*", re.S)
_DOC = r"\s*§(\d+)§\s*"
_COMMAND = re.compile(r"\n(?=[^\s|])(?!where\b|deriving\b|extends\b)")
_DECLARATION = re.compile(
    r"((?:(?:protected|private|public|noncomputable|nonrec|unsafe|partial|meta|scoped|local)\s+)*)"
    r"(theorem|lemma|def|irreducible_def|abbrev|instance|structure|class inductive|class abbrev"
    r"|class|inductive|alias|opaque|axiom)\s+(?:\(priority := [^)]*\)\s*)?"
    r"([^\s:({\[⦃⟨]*[^\s:({\[⦃⟨.])?(?:\.\{[^}]*\})?(.*)",
    re.S,
)
_BINDER = re.compile(r"\[([^\]]*)\]|[({⦃]([^:(){}]*):((?:[^(){}⦄]|\([^()]*\))*)[)}⦄]")
_FIELD = re.compile(
    rf"^  (?:{_DOC})?(?:\| *|protected )?\[?([^\W\d][\w']*)((?:.|\n {{3,}})*)", re.MULTILINE
)
_MARK = re.compile(r"[(\[{⦃⟨]|[)\]}⦄⟩]|:=|:(?!:)|\bwhere\b|\n\s*\| ")
_KEYWORDS = {"Type", "Sort", "Prop", "fun", "where", "extends", "then", "else", "let", "match"}
_NUMERALS = ("0", "1", "2")
_TWINS = (
    "mul>add Mul>Add one>zero One>Zero inv>neg Inv>Neg div>sub Div>Sub prod>sum "
    "Prod>Sum smul>vadd SMul>VAdd pow>nsmul zpow>zsmul Monoid>AddMonoid Group>AddGroup "
    "Subgroup>AddSubgroup Submonoid>AddSubmonoid Semigroup>AddSemigroup Units>AddUnits "
    "Subsemigroup>AddSubsemigroup finprod>finsum tprod>tsum Multipliable>Summable"
)
_ADDITIVE = dict(pair.split(">") for pair in _TWINS.split())
_MULTIPLICATIVE = re.compile(rf"(?:(?<![a-z])|(?=[A-Z]))(?:{'|'.join(_ADDITIVE)})(?![a-z])")


@dataclass
class _Scope:
    namespace: list[str]
    opens: list[str] = field(default_factory=list)
    variables: list[tuple[bool, set[str], list[str]]] = field(default_factory=list)
    """Whether it is an instance, the variables that bring it in, and its type's tokens."""


@dataclass
class _Written:
    name: str
    kind: DeclarationKind
    doc: str
    statement: list[str]
    body: list[str]
    keys: list[str]
    nestings: list[str]
    prefixes: list[str]
    deprecated: bool = False
    additive: bool = False


def _split(text: str) -> tuple[str, str, str]:
    """Binders, type and value."""
    depth, colon = 0, None
    for mark in _MARK.finditer(text):
        sign = mark[0]
        depth += (sign in "([{⦃⟨") - (sign in ")]}⦄⟩")
        if depth == 0 and sign == ":" and colon is None:
            colon = mark.start()
        elif depth == 0 and len(sign) > 1:
            end = mark.start()
            break
    else:
        end = len(text)
    if colon is None:
        return text[:end], "", text[end:]
    return text[:colon], text[colon + 1 : end], text[end:]


def _variables(text: str) -> Iterator[tuple[bool, set[str], list[str]]]:
    for instance, names, written in _BINDER.findall(text):
        signs = tokens(instance or written)
        local = {s for s in signs if s[0].isalpha() and not is_constant(s) and s not in NOTATION}
        yield bool(instance), local if instance else set(names.split()), signs


def _with_variables(signs: list[str], scopes: list[_Scope]) -> list[str]:
    """As Lean does: variables that are mentioned, and the instances about those."""
    seen = {sign.partition(".")[0] for sign in signs}
    variables = [variable for scope in scopes for variable in scope.variables]
    added: list[str] = []
    for instance, names, more in reversed(variables):
        if not instance and not names.isdisjoint(seen):
            seen.update(more)
            added += more
    for instance, names, more in variables:
        added += more if instance and names and names <= seen else []
    return signs + added


def _instance_name(binders: str, conclusion: str, namespace: list[str]) -> str:
    def spelled(text: str, had: list[str]) -> list[str]:
        names = (NOTATION.get(sign, sign).rpartition(".")[2] for sign in tokens(text))
        parts = (name[0].upper() + name[1:] for name in names if is_constant(name))
        return [part for part in dict.fromkeys(parts) if part not in [*had, "Type", "Sort"]]

    first = spelled(conclusion, namespace)
    given = spelled(" ".join(re.findall(r"\[([^\]]*)\]", binders)), namespace + first)
    return "".join(["inst", *first, *(["Of", *given] if given else [])])


def _declarations(
    command: str, before: str, docs: list[str], scopes: list[_Scope]
) -> list[_Written]:
    """`before` has the docstring and the attributes."""
    found = _DECLARATION.match(command)
    if not found or "private" in found[1] or not (found[3] or found[2] == "instance"):
        return []
    _, keyword, name, rest = found.groups()
    binders, conclusion, value = _split(rest)
    namespace = [part for scope in scopes for part in scope.namespace]
    name = name or _instance_name(binders, conclusion, namespace)
    name = ".".join([*namespace, name]).rpartition("_root_.")[2]
    inductive = keyword.startswith(("structure", "class", "inductive"))
    kind: DeclarationKind = "definition"
    if keyword in ("theorem", "lemma", "alias", "axiom"):
        kind = "theorem"
    elif keyword == "instance":
        kind = "instance"
    elif inductive or re.search(r"(?:^|→)\s*(?:Prop|Type|Sort)[^→]*$", conclusion):
        kind = "concept"
    parts = name.split(".")
    prefixes = [".".join([*parts[:end], ""]) for end in range(len(parts) - 1, -1, -1)]
    prefixes += [f"{word}." for scope in scopes for word in scope.opens]
    doc = re.match(_DOC, before)
    concluded, parts_of = parse(conclusion)
    defined = value if kind in ("concept", "definition") and not inductive else ""
    written = _Written(
        name,
        kind,
        docs[int(doc[1])] if doc else "",
        _with_variables(tokens(f"{binders} {conclusion}"), scopes),
        [] if inductive else tokens(value),
        outlines(concluded) if kind == "theorem" and conclusion else [],
        nestings(parts_of + parse(f"{binders}, {defined}")[1]),
        prefixes,
        "deprecated" in before,
    )
    result = [written]
    if inductive:
        members = _FIELD.findall(value)
        parents = re.findall(r"(?:extends|,)\s+(?:[\w.]+\.)?([A-Z]\w+)", binders + conclusion)
        members += [("", f"to{parent}", parent) for parent in parents if "extends" in rest]
        for number, member, text in members:
            about = docs[int(number)] if number else ""
            stated = ", ".join(_split(text)[:2])
            signs, nested = [name, *tokens(stated)], nestings(parse(stated)[1])
            result += [
                _Written(f"{name}.{member}", "field", about, signs, [], [], nested, prefixes)
            ]
    if twin := re.search(r"to_additive(?! existing| self)(?:\s*\([^)]*\))*\s*([\w.']+)?", before):
        doc = re.search(_DOC, before[twin.start() :])
        for one in list(result):
            named = _additive(one.name)
            if twin[1] and one is written:
                named = ".".join([*named.split(".")[: -twin[1].count(".") - 1], twin[1]])
            about = docs[int(doc[1])] if doc and one is written else ""
            if named != one.name:
                result.append(replace(one, name=named, doc=about, additive=True))
    return result


def _additive(text: str) -> str:
    return _MULTIPLICATIVE.sub(lambda word: _ADDITIVE[word[0]], text).replace("CommAdd", "AddComm")


def _read(path: Path) -> tuple[str, list[_Written]]:
    """The module's documentation and its declarations."""
    docs: list[str] = []
    about: list[str] = []

    def set_aside(comment: re.Match[str]) -> str:
        if comment[0].startswith("/--"):
            docs.append(comment[0][3:-2].strip())
            return f"§{len(docs) - 1}§"
        about.extend([comment[0][3:-2]] if comment[0].startswith("/-!") else [])
        return ""

    scopes, written, before = [_Scope([])], [], ""
    text = _COMMENT.sub(set_aside, path.read_text(encoding="utf-8"))
    for command in _COMMAND.split(re.sub(r"(?<=Type|Sort)\*", "", text)):
        if lead := re.match(rf"(?:{_DOC}|@\[(?:[^\[\]]|\[[^\]]*\])*\]\s*)+", command):
            before, command = before + lead[0], command[lead.end() :]
        if not command.strip():
            continue
        command = re.sub(r"^(?:(?:public|noncomputable|meta) )+(?=section)", "", command)
        keyword, *words = command.split()
        if keyword in ("namespace", "section", "mutual"):
            parts = words[0].split(".") if words and keyword != "mutual" else [""]
            scopes += [_Scope([part] if keyword == "namespace" else []) for part in parts]
        elif keyword == "end":
            del scopes[max(len(scopes) - 1 - "".join(words[:1]).count("."), 1) :]
        elif keyword == "open":
            scopes[-1].opens += words
        elif keyword == "variable":
            scopes[-1].variables += _variables(command)
        else:
            written += _declarations(command, before, docs, scopes)
        before = ""
    return "".join(about[:1]), written


def source_records(folder: Path) -> Iterator[tuple[str, ModuleRecord]]:
    """`folder` is the root module's, such as `mathlib4/Mathlib`."""
    modules = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts): _read(path)
        for path in sorted(folder.rglob("*.lean"))
    }
    known = {one.name: one for _, written in modules.values() for one in written}

    def constants(signs: list[str], one: _Written) -> list[str]:
        names = []
        for sign in dict.fromkeys(signs):
            if sign in NOTATION or sign in _NUMERALS:
                names.append(NOTATION.get(sign, sign))
            elif is_constant(sign) and sign not in _KEYWORDS:
                head, dot, rest = sign.partition(".")
                sign = rest if dot and not is_constant(head) else sign
                names.append(next((p + sign for p in one.prefixes if p + sign in known), sign))
        return [_additive(name) if one.additive else name for name in names if name != "->"]

    for module, (doc, written) in modules.items():
        rows, uses = [], Counter[str]()
        for one in written:
            stated, used = constants(one.statement, one), constants(one.body, one)
            keys, nested = "\n".join(one.keys), "\n".join(one.nestings)
            uses.update(name for name in {*stated, *used} - {one.name} if name in known)
            if one.kind == "theorem" and not keys and used and (same := known.get(used[0])):
                stated, keys = constants(same.statement, same), "\n".join(same.keys)  # An alias.
            rows.append(
                IndexedDeclaration(
                    one.name,
                    0,
                    one.doc,
                    one.deprecated,
                    "\n".join(stated),
                    _additive(keys) if one.additive else keys,
                    one.kind,
                    "\n".join(used[:60] if one.kind in ("concept", "definition") else []),
                    _additive(nested) if one.additive else nested,
                )
            )
        yield module, ModuleRecord(rows, list(uses.items()), doc=doc)
