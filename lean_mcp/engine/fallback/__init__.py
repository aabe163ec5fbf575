"""The engine for a toolchain on which the worker does not build or pass its self-test.

It answers the worker's requests from Lean's own language server, with none of our Lean code. Only
exports, which plain `lean` compiles, need the small library in `worker/Exporter`.
"""
