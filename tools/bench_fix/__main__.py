"""Runs the benchmark of one mode of `lean_fix`.

    python -m tools.bench_fix {mend,isolate,tidy} ARGUMENTS

Each mode has a module here, whose `--help` names the data that it takes.
"""

import runpy
import sys

_MODULES = {"mend": "mending", "isolate": "isolating", "tidy": "tidying"}

if __name__ == "__main__":
    if (module := _MODULES.get("".join(sys.argv[1:2]))) is None:
        sys.exit(__doc__)
    del sys.argv[1]
    runpy.run_module(f"tools.bench_fix.{module}", run_name="__main__", alter_sys=True)
