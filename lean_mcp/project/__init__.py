"""The toolchain, Lake, child processes and the sandbox."""
