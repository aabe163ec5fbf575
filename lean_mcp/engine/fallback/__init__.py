"""The backend for a toolchain on which the worker does not build or pass its self-test.

It answers the same requests from Lean's own language server, with none of our Lean code. Only
exports, which plain `lean` compiles, need the small Lean library `Exporter`.
"""
