"""The root package's configuration, in Lake's TOML form: which target owns which file.

Files with one owner get the same answer from Lake, so it is asked once for all of them. The
configuration also holds the arguments for `lean`, which `lake setup-file` leaves out.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import is_relative_name, name_parts

Options = dict[str, bool | int | str]
Name = tuple[str, ...]


@dataclass(frozen=True)
class LakefileTarget:
    """A library, or an executable (whose only module is its root)."""

    source_dir: str  # With a final slash.
    roots: tuple[Name, ...]
    globs: tuple[Name, ...]
    arguments: tuple[str, ...]
    options: Options
    editor_only: Options
    library: bool
    default: bool
    """`lake build` builds it, or the package names no default target."""

    def owns(self, module: Name) -> bool:
        return self.globbed(module) or any(
            module[: len(root)] == root and self.globbed(root) for root in self.roots
        )

    def globbed(self, module: Name) -> bool:
        for glob in self.globs:
            if glob[-1:] in (("*",), ("+",)):
                stem = glob[:-1]
                if module[: len(stem)] == stem and (glob[-1] == "*" or module != stem):
                    return True
            elif glob == module:
                return True
        return False


class Lakefile:
    def __init__(self, root: Path, toml: str) -> None:
        package = tomllib.loads(toml)
        self.toml = toml
        self._root = root
        self.name: str = package.get("name", "")
        sources = root / package.get("srcDir", ".")
        self.build_dir: Path = (root / package.get("buildDir", ".lake/build")).resolve()
        self.arguments = _arguments(package)
        self._options = _options(package.get("leanOptions", {}))
        self._editor_only = _options(package.get("moreServerOptions", {}))
        # Each dependency with its folder, or None if it has to be fetched.
        self.requires: dict[str, Path | None] = {
            table["name"]: (root / table["path"]).resolve() if "path" in table else None
            for table in package.get("require", [])
        }
        self.copied = {table["name"] for table in package.get("require", []) if table.get("copy")}
        declared = (*package.get("input_file", []), *package.get("input_dir", []))
        self.inputs: list[Path] = [root / table.get("path", table["name"]) for table in declared]
        """The files and folders that targets declare as inputs."""
        tables = (package, *package.get("lean_lib", []), *package.get("lean_exe", []))
        self.needs_targets = any(t.get("needs") or t.get("extraDepTargets") for t in tables)
        self.precompiles = any(table.get("precompileModules") for table in tables)
        self.lib_dir = self.build_dir / package.get("leanLibDir", "lib/lean")
        self.default_roots: list[Path] = []
        """The files that `lake build` starts from."""
        self._targets: list[LakefileTarget] = []
        for kind in ("lean_lib", "lean_exe"):
            for table in package.get(kind, []):
                if kind == "lean_lib":
                    roots = _names(table.get("roots", table["name"]))
                    globs = _names(table["globs"]) if "globs" in table else roots
                else:
                    roots, globs = (), _names(table.get("root", table["name"]))
                folder = (sources / table.get("srcDir", ".")).resolve()
                self._targets.append(
                    LakefileTarget(
                        f"{folder}/",
                        roots,
                        globs,
                        _arguments(table),
                        _options(table.get("leanOptions", {})),
                        _options(table.get("moreServerOptions", {})),
                        library=kind == "lean_lib",
                        default=table["name"] in (package.get("defaultTargets") or [table["name"]]),
                    )
                )
                if table["name"] in package.get("defaultTargets", ()):
                    named = (glob for glob in globs if glob[-1:] not in (("*",), ("+",)))
                    self.default_roots += (folder / f"{'/'.join(name)}.lean" for name in named)
        owners = (None, *range(len(self._targets)))
        self.silences_sorry = any(
            name.endswith("warn.sorry") for i in owners for name in self.build_options({}, i)
        )

    @classmethod
    def read(cls, root: Path, file: Path) -> "Lakefile":
        try:
            return cls(root, file.read_text(encoding="utf-8"))
        except (ValueError, TypeError, AttributeError) as error:
            raise LeanMcpError(f"The lakefile in {root} is not valid: {error}") from error
        except KeyError as error:
            raise LeanMcpError(f"A table of the lakefile in {root} lacks {error}.") from error

    def owners(self, path: Path) -> list[tuple[int, Name]]:
        """Each target that claims this file, by number, with the module that it would be."""
        file = str(path)
        found = []
        for number, target in enumerate(self._targets):
            if file.startswith(target.source_dir) and file.endswith(".lean"):
                module = tuple(file[len(target.source_dir) : -len(".lean")].split("/"))
                if target.owns(module):
                    found.append((number, module))
        return found

    def module_of(self, path: Path) -> Name | None:
        """None unless the file has one name, and that name means this file to Lake."""
        owners = self.owners(path)
        if len({name for _, name in owners}) != 1:
            return None
        number, name = owners[0]
        # Lake takes the last executable or the last library that has a module of that name.
        folders = {t.library: t.source_dir for t in self._targets if t.owns(name)}
        return name if {*folders.values()} == {self._targets[number].source_dir} else None

    def builds_by_default(self, path: Path) -> bool:
        """Whether `lake build` starts from this file, and not only reaches it through imports."""
        owners = ((self._targets[owner], name) for owner, name in self.owners(path))
        return any(target.default and target.globbed(name) for target, name in owners)

    def in_library(self, path: Path) -> bool:
        return any(self._targets[owner].library for owner, _ in self.owners(path))

    def source_of(self, module: Name) -> Path | None:
        """Where a library of this package would have the module."""
        owners = (t for t in reversed(self._targets) if t.library and t.owns(module))
        if (owner := next(owners, None)) is None or not is_relative_name(module):
            return None
        return Path(f"{owner.source_dir}{'/'.join(module)}.lean")

    def build_options(self, reported: Options, owner: int | None) -> Options:
        """What `lake build` would set, given what `lake setup-file` reported."""
        options, editor_only = self._options, self._editor_only
        if owner is not None:
            target = self._targets[owner]
            options, editor_only = options | target.options, editor_only | target.editor_only
        # Lake adds the options that are meant for editors; before 4.35, only outside targets.
        kept = {name: value for name, value in reported.items() if name not in editor_only}
        return {**_defines(self._arguments_of(owner)), **options, **kept}

    def libraries(self, flag: str, owner: int | None) -> list[str]:
        """The files that `--plugin` or `--load-dynlib` names."""
        return [str(self._root / file) for file in _values(self._arguments_of(owner), flag)]

    def _arguments_of(self, owner: int | None) -> tuple[str, ...]:
        return self.arguments + (() if owner is None else self._targets[owner].arguments)


def _names(value: str | list[str]) -> tuple[Name, ...]:
    return tuple(map(name_parts, [value] if isinstance(value, str) else value))


def _arguments(table: dict[str, Any]) -> tuple[str, ...]:
    return (*table.get("weakLeanArgs", ()), *table.get("moreLeanArgs", ()))


def _options(value: dict[str, Any] | list[dict[str, Any]]) -> Options:
    def flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, item in table.items():
            if isinstance(item, dict):
                yield from flatten(item, f"{prefix}{key}.")
            else:
                yield prefix + key, item

    if isinstance(value, list):
        return {option["name"]: option["value"] for option in value}
    return dict(flatten(value, ""))


def _values(arguments: tuple[str, ...], flag: str) -> Iterator[str]:
    """What is given as `-Dvalue`, as `--flag=value`, or in the argument after the flag."""
    rest = iter(arguments)
    for argument in rest:
        if argument.startswith(flag):
            yield argument.removeprefix(flag).removeprefix("=") or next(rest, "")


def _defines(arguments: tuple[str, ...]) -> Options:
    options: Options = {}
    for definition in _values(arguments, "-D"):
        name, _, text = definition.partition("=")
        if text in ("true", "false"):
            options[name] = text == "true"
        else:
            options[name] = int(text) if text.isdecimal() else text
    return options
