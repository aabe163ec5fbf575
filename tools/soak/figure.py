"""One line of the soak's report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    target: str = ""
    met: bool = True

    @classmethod
    def none_of(cls, what: str, found: list[str] | list[int]) -> "Figure":
        example = f" (first: {found[0]!r})"[:300] if found else ""
        return cls(what, f"{len(found)}{example}", "0", not found)

    def row(self) -> str:
        return f"| {self.what} | {self.measured} | {self.target}{'' if self.met else ' MISSED'} |"
