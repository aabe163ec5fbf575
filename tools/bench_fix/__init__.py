"""Measures the modes of `lean_fix` on proofs that models wrote."""
