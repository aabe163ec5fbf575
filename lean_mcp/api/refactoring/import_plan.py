"""The imports that a move adds, and the cycles that forbid it."""

from collections.abc import Iterable, Mapping

from lean_mcp.api.refactoring.project_files import (
    LeanFile,
    ProjectFiles,
    canonical_name,
    closure,
    in_order,
)


class ImportPlan:
    """The project's imports with those that were added. Modules go by their canonical names."""

    def __init__(
        self, files: ProjectFiles, target: LeanFile, exports: Mapping[str, list[str]]
    ) -> None:
        """`exports` has what the modules of libraries pass on to their importers."""
        self._files = {file.module: file for file in (*files.all, target) if file.module}
        self._all = [*dict.fromkeys([*files.all, target])]
        self._exports = exports
        self.added: dict[LeanFile, list[str]] = {}

    def direct(self, file: LeanFile, *, exported: bool = False) -> list[str]:
        imports = (i.module for i in file.header.imports if i.public or not exported)
        return [*map(canonical_name, imports), *self.added.get(file, ())]

    def sees(self, file: LeanFile) -> set[str]:
        """The modules whose declarations it can use."""
        return closure(self.direct(file), self._passed_on)

    def below(self, file: LeanFile) -> set[LeanFile]:
        """Itself, and the project's files that have to be built before it."""
        return closure([file], self._own_imports)

    def chain(self, top: LeanFile, bottom: LeanFile) -> str:
        """How one imports the other."""
        path = [top]
        while path[-1] is not bottom:
            imports = self._own_imports(path[-1])
            path.append(
                bottom if bottom in imports else next(f for f in imports if bottom in self.below(f))
            )
        return " → ".join(file.module or file.name for file in path)

    def order(self) -> list[LeanFile]:
        return in_order({file: self._own_imports(file) for file in self._all})

    def add(self, file: LeanFile, modules: Iterable[str]) -> None:
        """Leaves out those that it sees already, or through another of them."""
        new = [m for m in dict.fromkeys(modules) if m not in self.sees(file) and m != file.module]
        covered = closure((m for module in new for m in self._passed_on(module)), self._passed_on)
        if new := [module for module in new if module not in covered]:
            self.added.setdefault(file, []).extend(new)

    def provide(self, file: LeanFile, modules: Iterable[str], like: LeanFile) -> None:
        """Lets a file see these modules. For those of libraries, it imports what `like` does."""
        wanted = sorted(modules)
        self.add(file, (module for module in wanted if module in self._files))
        lower = [like, *(other for other in self._all if other in self.below(like))]
        written = dict.fromkeys(m for f in lower for m in self.direct(f) if m not in self._files)
        missing = set(wanted) - self.sees(file) - self._files.keys()
        chosen = []
        for library in written:
            if provided := missing & closure([library], self._passed_on):
                chosen.append(library)
                missing -= provided
        self.add(file, chosen)

    def importable_by(self, file: LeanFile, like: LeanFile) -> list[str]:
        """The imports of `like`. One that would be a cycle is replaced by its own imports."""
        found = []
        for module in self.direct(like):
            other = self._files.get(module)
            cyclic = other is not None and file in self.below(other)
            found += self.importable_by(file, other) if other and cyclic else [module]
        return found

    def _own_imports(self, file: LeanFile) -> list[LeanFile]:
        return [self._files[module] for module in self.direct(file) if module in self._files]

    def _passed_on(self, module: str) -> list[str]:
        if file := self._files.get(module):
            return self.direct(file, exported=True)
        return self._exports.get(module, [])
