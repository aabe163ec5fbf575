"""Every setting, in one model."""

from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, Json, SecretStr, field_validator


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    project: Path | None = Field(
        None, description="A folder in the Lake project (default: the working directory)"
    )
    cache_dir: Path = Field(
        platformdirs.user_cache_path("lean-mcp"),
        description="The folder for Lean, built workers, snapshots and search indexes",
    )
    data_dir: Path = Field(
        platformdirs.user_data_path("lean-mcp"),
        description="The folder for stored problems and the scratch project",
    )

    # Engine
    engine: Literal["auto", "worker", "lsp"] = Field(
        "auto",
        description="What checks Lean code; auto takes the worker if it works, "
        "or else Lean's language server (lsp)",
    )
    timeout: float = Field(300, gt=0, description="Seconds that Lean may work on one call")
    tactic_timeout: float = Field(
        10, gt=0, description="Seconds for each tactic in lean_try, or for its automation"
    )
    check_seconds: float = Field(
        2, ge=0, description="Seconds for statement checks, or a counterexample; 0 turns them off"
    )
    fix_seconds: float = Field(
        0.5, ge=0, description="Seconds that a reply may spend on fixes; 0 turns them off"
    )
    reply_within: float = Field(50, gt=0, description="Seconds before a call answers RUNNING")
    worker_memory_mb: int = Field(
        8192, gt=0, description="Limit on the private memory of one Lean process"
    )
    pool_memory_mb: int | None = Field(
        None,
        gt=0,
        description="Limit on the private memory of all workers and judges "
        "(default: half the memory of the machine or container)",
    )
    max_workers: int | None = Field(
        None, gt=0, description="Lean workers alive at once (default: two a core, at least 8)"
    )
    max_file_mb: int = Field(16, gt=0, description="Largest Lean text that is accepted")
    reuse: bool = Field(
        True, description="After an edit, keep the results that it cannot have changed"
    )
    snapshot_mb: int = Field(
        4096,
        ge=0,
        description="Disk space for snapshots of slow imports and files, which speed up a "
        "restart; 0 turns them off",
    )

    # Sharing
    share: bool = Field(True, description="Use one background process for the whole project")
    idle_exit: float = Field(
        900, ge=0, description="Seconds that the background process stays after its last client"
    )
    socket_dir: Path | None = Field(
        None,
        description="A private folder for the background process's socket and log "
        "(default: /tmp/lean-mcp-UID)",
    )
    watch: bool = Field(True, description="Build and load changed imports in the background")
    max_queue: int = Field(
        256, ge=4, description="Most unfinished calls; one agent may have a quarter of them"
    )

    # HTTP
    token: SecretStr | None = Field(
        None, description="The bearer token for HTTP (default: made up and printed)"
    )
    tokens: Json[dict[str, SecretStr]] | dict[str, SecretStr] = Field(
        {},
        description="An HTTP token for each user, who gets a project of their own; "
        "a table or JSON object",
    )
    allowed_hosts: tuple[str, ...] = Field((), description="More Host headers to accept")
    allowed_origins: tuple[str, ...] = Field((), description="More Origin headers to accept")
    max_rate: float = Field(1000, gt=0, description="Most tool calls a second for each HTTP token")

    @property
    def max_request_bytes(self) -> int:
        """Room for two texts of the largest size, with JSON's escapes."""
        return self.max_file_mb * 4 << 20

    # Project
    build_timeout: float = Field(
        1800, gt=0, description="Seconds that Lake may take to build imports"
    )
    sandbox: Literal["auto", "landlock", "bubblewrap", "seatbelt", "off"] = Field(
        "auto", description="How Lean is confined; a sandbox that you name must work"
    )
    sandbox_read: tuple[Path, ...] = Field((), description="More paths that Lean may read and run")

    @field_validator("project", "cache_dir", "data_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("socket_dir")
    @classmethod
    def _absolute_keeping_links(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @field_validator("sandbox_read")
    @classmethod
    def _all_absolute(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(path.expanduser().resolve() for path in paths)

    # Judge
    policy: Literal["standard", "strict"] = Field(
        "standard",
        description="The judge's rules; strict also bans new syntax, variables, "
        "local instances and more",
    )
    allowed_axioms: tuple[str, ...] = Field((), description="Imported axioms that proofs may use")
    allow_bv_decide: bool = Field(
        False,
        description="Accept bv_decide and bv_check once the judge has checked the certificate",
    )
    answers: Json[dict[str, str]] | dict[str, str] = Field(
        {}, description="For HOLE or PROBLEM/HOLE, the Lean term to accept; a table or JSON object"
    )
    all_reasons: bool = Field(
        False,
        description="In batches and rewards, run each attempt to its end and give every error, "
        "not only the first",
    )
    native_tactics: bool = Field(
        True, description="In batches and rewards, compile Mathlib's arithmetic tactics"
    )
    max_judges: int = Field(4, gt=0, description="Judge processes at work, or kept warm, at once")

    # Plans
    plan_depth: int = Field(
        12, gt=0, description="Most sketches between a root and a lemma of a plan"
    )
    plan_chain: int = Field(5, gt=0, description="Most sketches in a row with one open lemma each")
    plan_seconds: float = Field(
        3,
        ge=0,
        description="Seconds of counterexample search and automation for a plan's new lemma; "
        "0 turns them off",
    )
    plan_lease: float = Field(
        900, gt=0, description="Seconds for which a claim holds a plan's goal"
    )

    # Search
    search_toolchain: tuple[Literal["Init", "Std", "Lean", "Lake"], ...] = Field(
        ("Init", "Std", "Lean"), description="The toolchain's libraries to search; Init always is"
    )
    index_wait: float = Field(5, ge=0, description="Seconds that searches wait for an index build")
    hint_wait: float = Field(
        60,
        ge=0,
        description="Most seconds that a reply waits for hints on unknown names; 0 turns them off",
    )
    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="An ONNX sentence encoder, on Hugging Face or in a folder; empty for none",
    )
    loogle_url: str = Field(
        "https://loogle.lean-lang.org", description="Loogle's address; empty turns it off"
    )
    leanexplore_url: str = Field(
        "https://www.leanexplore.com/api/v2",
        description="LeanExplore's address; empty turns it off",
    )
    leansearch_url: str = Field(
        "https://leansearch.net", description="LeanSearch's address; empty turns it off"
    )
    remote_timeout: float = Field(15, gt=0, description="Seconds to wait for a search service")
