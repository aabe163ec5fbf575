"""A generated project as values. They are immutable, so an old one is an undo or a branch."""

from collections.abc import Iterator
from dataclasses import dataclass

LAKEFILE = """\
name = "lib"
defaultTargets = ["Lib"]

[[lean_lib]]
name = "Lib"
globs = ["Lib.+"]
"""


@dataclass(frozen=True)
class Command:
    head: str
    """All of it, or for a `def` or `theorem`, what stands between the name and `:=`."""
    kind: str = ""
    name: str = ""
    body: str = ""
    prefix: str = ""
    """Such as `open N in`, with its line end."""
    attribute: str = ""
    visibility: str = ""

    @property
    def text(self) -> str:
        if not self.kind:
            return self.head
        words = [self.attribute, self.visibility, self.kind, self.name, self.head, ":=", self.body]
        return self.prefix + " ".join(filter(None, words))


@dataclass(frozen=True)
class Module:
    is_module: bool
    """It starts with `module`."""
    imports: tuple[tuple[str, str], ...]
    """The name of each, and `public`, `private` or `all`."""
    commands: tuple[Command, ...] = ()

    @property
    def header(self) -> str:
        lines = ["module"] * self.is_module + ["prelude"]
        own = [(f"Lib.{name}", how) for name, how in self.imports]
        for name, how in own or [("Init.Guard", "public")]:
            words = {"public": "public import", "private": "import", "all": "import all"}[how]
            lines.append(f"{words if self.is_module else 'import'} {name}")
        return "\n".join(lines + ["@[expose] public section"] * self.is_module)

    @property
    def text(self) -> str:
        return "\n\n".join([self.header, *(command.text for command in self.commands)]) + "\n"

    def lines(self) -> Iterator[tuple[Command, range]]:
        """Each command with its line numbers."""
        start = self.header.count("\n") + 3
        for command in self.commands:
            stop = start + command.text.count("\n") + 1
            yield command, range(start, stop)
            start = stop + 1


Modules = dict[str, Module]
"""By name, each after its imports. An edit makes a new one."""


def path_of(name: str) -> str:
    return f"Lib/{name}.lean"


def below(modules: Modules, name: str, *, public: bool = False) -> list[str]:
    """What a module imports, directly or not. With `public`, what its statements can use."""
    module = modules[name]
    found: set[str] = set()
    for other, how in module.imports:
        if how == "public" or not (public and module.is_module):
            found |= {other, *below(modules, other, public=public)}
    return sorted(found)
