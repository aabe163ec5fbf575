"""The operating system: processes, files, locks, conda-forge and the sandbox."""
