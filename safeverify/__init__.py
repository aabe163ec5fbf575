"""What counts as a proof: the rules (Python) and the kernel-level judge (Lean, in `judge/`)."""
