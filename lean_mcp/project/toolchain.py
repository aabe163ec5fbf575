"""An installed Lean: its version, its folders and the environment for its programs."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Progress = Callable[[str], None]

DEFAULT_VERSION = "4.33.0"
# The nearest release with a sound kernel in its official builds. conda-forge does not have it.
RECOMMENDED_VERSION = "4.33.1"
RECOMMENDED_PIN = f"leanprover/lean4:v{RECOMMENDED_VERSION}"
# Overflowing a 32-bit reference count takes 16 GiB of pointers.
_SAFE_JUDGE_MB = 12288
# Where compilers and libraries are, and how to talk: nothing in these is a secret.
_PASSED_ON = ("LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "LEAN_CC", "LEAN_NUM_THREADS", "SDKROOT")


@dataclass(frozen=True)
class Toolchain:
    prefix: Path
    version: str
    githash: str

    @property
    def lean(self) -> Path:
        return self.prefix / "bin" / "lean"

    @property
    def lake(self) -> Path:
        return self.prefix / "bin" / "lake"

    @property
    def lib_dir(self) -> Path:
        return self.prefix / "lib" / "lean"

    @property
    def source_dirs(self) -> list[Path]:
        sources = self.prefix / "src" / "lean"
        return [sources, sources / "lake"]

    @property
    def from_conda(self) -> bool:
        """Such a build has its own commit hash, so it cannot use Mathlib's downloaded files."""
        return (self.prefix / "conda-meta").is_dir()

    def before(self, *release: int) -> bool:
        return version_numbers(self.version) < release

    def may_lack_patch(self, major: int, minor: int, patch: int) -> bool:
        """A preview of the next release can be older than a patch of this one."""
        preview = "-" in self.version and self.before(major, minor + 1, 1)
        return preview or self.before(major, minor, patch)

    def judge_memory_mb(self, wanted: int) -> int:
        """With more, crafted declarations can corrupt the memory of an older kernel."""
        return min(wanted, _SAFE_JUDGE_MB) if self.may_lack_patch(4, 34, 1) else wanted

    def env(self) -> dict[str, str]:
        """The whole environment for this toolchain's programs, with none of the user's secrets."""
        # Its own bin comes first: conda-forge's Lean links only with the gcc that comes with it.
        path = [str(self.prefix / "bin"), os.environ.get("PATH", ""), os.defpath]
        return {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "PATH": os.pathsep.join(filter(None, path)),
            "LEAN_SYSROOT": str(self.prefix),
            "LEAN_BACKTRACE": "0",
            # conda-forge's Lean allocates with glibc, whose per-thread cache is too small for it.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=1024",
            # Lake's shared cache would put .olean files outside the search path.
            "LAKE_CACHE_DIR": "",
            "LAKE_NO_CACHE": "true",
            "GIT_CONFIG_NOSYSTEM": "1",
        }


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
