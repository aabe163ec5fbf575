"""What is built from the Lean sources in `worker/`: the core, and the optional parts.

The core is the worker's executable. Each part is a shared library that a worker loads when a
request first needs it, so a part that does not compile on some Lean costs only its own feature.
"""

from dataclasses import dataclass
from pathlib import Path

from lean_mcp.engine.operations import (
    building,
    checking,
    exporting,
    goal_facts,
    naming,
    proof_steps,
    racing,
    refactoring,
    rehearsing,
    relating,
    saving,
    searching,
    trying,
)
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.results import Unsupported
from lean_mcp.project.own_programs import Target

SOURCES = Path(__file__).parent.parent / "worker"

_CORE = ("Main", "Core", "Common")
CORE = Target("worker", _CORE)

_EXPORTER = Target("Exporter", ("Common", "Exporter"), library=True)
EXPORTER_PLUGIN = (
    Target("Common", ("Common",), library=True),
    _EXPORTER,
    Target("ExporterPlugin", ("Common", "Exporter", "ExporterPlugin"), library=True),
)
"""What the fallback has plain `lean` load. It needs nothing of the core."""
MODULE_READER = (
    *EXPORTER_PLUGIN[:2],
    Target("ModuleReader", ("Common", "Exporter", "ModuleReader"), library=True),
)
"""What plain `lean` loads to describe a built module for an audit."""


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    """Its source is `worker/Parts/NAME.lean`, with the folder of that name if there is one."""
    feature: str
    """What a user lacks without it."""
    requests: tuple[type, ...]
    needs: tuple[Target, ...] = ()
    """The libraries that it imports, directly or not, each after those that it imports itself."""

    @property
    def libraries(self) -> tuple[Target, ...]:
        """In the order of loading. Its own is the last."""
        needed = (module for target in self.needs for module in target.modules or ())
        modules = (*_CORE, *needed, f"Parts/{self.name}")
        return (*self.needs, Target(self.name, modules, library=True))


class PartMissing(Unsupported):
    def __init__(self, part: Part, reason: str) -> None:
        super().__init__(
            f"lean-mcp's worker lacks {part.feature}, since its part {part.name} did not build "
            "or load. `lean-mcp doctor` tries again, and says why."
        )
        self.part = part
        self.reason = reason


_SEARCH = Part(
    "Search",
    "lean_search and hints for unknown names",
    (
        searching.IndexModule,
        searching.IndexNames,
        searching.IndexOwn,
        searching.IndexBuiltFile,
        searching.ListImportedModules,
        searching.ListOwnNames,
        searching.DescribeImported,
        searching.DescribeOwn,
    ),
)
_RACE = Part("Race", "automation and checked fixes", (racing.RaceTactics,))
_COUNTEREXAMPLES = Part("Counterexamples", "counterexamples in lean_try", (trying.RefuteGoal,))
EXPORT = Part("Export", "problems and submissions", (exporting.ExportText,), (_EXPORTER,))
SNAPSHOTS = Part(
    "Snapshots",
    "snapshots, which speed up a restart",
    (saving.SaveSnapshot, saving.RestoreImports, saving.RestoreDocument),
)
BUILDS = Part(
    "Builds",
    "quick checks across files",
    (building.BuildModule, building.SurveyModules, building.FindRestsOn, building.ListSorries),
)

# In the order of building. A call that needs a part waits for the build that is running before it
# gets its turn, so the one long build, that of the exporter, comes after what agents use most.
PARTS = (
    _SEARCH,
    Part("Outline", "outlines and edits by declaration", (checking.ListDeclarations,)),
    _RACE,
    Part(
        "ProofSteps",
        "lean_fix and the goals of failing steps",
        (proof_steps.ListSteps, proof_steps.ParseSteps, proof_steps.ListStatements),
    ),
    Part("Aside", trying.PasteAside.feature, (trying.PasteAside, trying.CheckAside)),
    Part(
        "GoalFacts", "automation that reads the goal", (goal_facts.ReadGoal, goal_facts.FitPremises)
    ),
    _COUNTEREXAMPLES,
    Part(
        "Lookup",
        "lean_lookup of names and positions",
        (
            naming.LookUp,
            naming.LookUpBuilt,
            naming.FindUses,
            relating.FindNeeds,
            relating.FindLemmas,
            relating.ReadDetails,
        ),
        _SEARCH.libraries,
    ),
    BUILDS,
    EXPORT,
    Part(
        "StatementChecks", "statement checks", (trying.VetStatements,), _COUNTEREXAMPLES.libraries
    ),
    Part(
        "Patterns",
        "search by type",
        (searching.ParsePattern, searching.MatchPattern),
        _SEARCH.libraries,
    ),
    Part(
        "GoalSearch",
        "search by goal",
        (searching.ShapeGoal, searching.ProposeTactics),
        _SEARCH.libraries,
    ),
    SNAPSHOTS,
    Part(
        "LibrarySearch",
        "preparing `exact?` outside its time limit",
        (searching.PrepareLibrarySearch,),
    ),
    Part("Plans", "lean_plan", (exporting.ParseCommands,), (_EXPORTER,)),
    Part("Lift", "lean_plan's action `lift`", (exporting.LiftSorries,)),
    Part("Rehearsal", "tidying", (rehearsing.Rehearse, rehearsing.RaceFromStep), _RACE.libraries),
    Part("Refactor", "lean_refactor", (refactoring.ReadNames, refactoring.CompareCompiled)),
    Part("Profile", "profiles", (checking.TimeCommands,)),
    Part("Traces", "training traces", (checking.TraceTactics,)),
)
_BY_REQUEST = {request: part for part in PARTS for request in part.requests}


def part_for(request: Request[R]) -> Part | None:
    """None for a request that the core serves."""
    return _BY_REQUEST.get(type(request))
