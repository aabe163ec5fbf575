"""`lean_fix`, and the fixes that come with errors.

`proofs.py` has the steps of a proof, and `failures.py` says which of them each error is about.
`rewrites.py` changes a text, and says what a mode of `lean_fix` must provide.
"""
