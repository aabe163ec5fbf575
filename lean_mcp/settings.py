"""Every setting, in one model."""

from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, Json, field_validator


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    project: Path | None = Field(None, description="A folder in the Lake project")
    cache_dir: Path = Field(
        platformdirs.user_cache_path("lean-mcp"), description="Lean, built workers and indexes"
    )
    data_dir: Path = Field(
        platformdirs.user_data_path("lean-mcp"), description="Problems and the scratch project"
    )

    # Engine
    timeout: float = Field(300, gt=0, description="Seconds that Lean may work on one call")
    tactic_timeout: float = Field(10, gt=0, description="Seconds for each tactic in lean_try")
    reply_within: float = Field(50, gt=0, description="Seconds before a call answers RUNNING")
    worker_memory_mb: int = Field(8192, gt=0, description="Private memory of one Lean process")
    pool_memory_mb: int = Field(8192, gt=0, description="Private memory of all idle workers")
    max_workers: int = Field(8, gt=0, description="Lean workers alive at once")
    max_file_mb: int = Field(16, gt=0, description="Largest Lean text that is accepted")
    reuse: bool = Field(True, description="Keep results after an edited proof where that is safe")

    # Project
    build_timeout: float = Field(1800, gt=0, description="Seconds that Lake may take on imports")
    sandbox: Literal["auto", "landlock", "bubblewrap", "seatbelt", "off"] = Field(
        "auto", description="How Lean is confined; one that is named has to work"
    )
    sandbox_read: tuple[Path, ...] = Field((), description="More paths that Lean may read and run")

    @field_validator("project", "cache_dir", "data_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("sandbox_read")
    @classmethod
    def _all_absolute(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(path.expanduser().resolve() for path in paths)

    # Judge
    policy: Literal["standard", "strict"] = Field(
        "standard", description="strict also bans new syntax, variables, local instances and more"
    )
    allowed_axioms: tuple[str, ...] = Field((), description="Imported axioms that proofs may use")
    answers: Json[dict[str, str]] | dict[str, str] = Field(
        {}, description="For HOLE or PROBLEM/HOLE, the Lean term to accept; a table or JSON object"
    )
    max_judges: int = Field(4, gt=0, description="Judge processes at work, or kept warm, at once")

    # Search
    loogle_url: str = Field("https://loogle.lean-lang.org", description="Empty turns Loogle off")
    leanexplore_url: str = Field(
        "https://www.leanexplore.com/api/v2", description="Empty turns LeanExplore off"
    )
    leansearch_url: str = Field("https://leansearch.net", description="Empty turns LeanSearch off")
    remote_timeout: float = Field(15, gt=0, description="Seconds to wait for a search service")
