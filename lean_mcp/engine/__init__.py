"""Warm Lean workers: the pool, documents and reuse."""
