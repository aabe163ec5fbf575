"""What can be asked of Lean: a request class and a reply class for each operation.

Their fields are the keys of the worker's JSON, in camel case there. Lines and columns start at 1,
columns count characters, and other offsets count bytes.
"""
