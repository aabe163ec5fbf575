"""Work across a project's modules, without waiting for Lake. See `docs/internals/builds.md`."""
