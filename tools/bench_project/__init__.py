"""The benchmark of work across files: `python -m tools.bench_project`."""
