"""The kinds of search. Commands load this, so it imports nothing of the search itself."""

from typing import Literal

Kind = Literal[
    "auto", "name", "type", "meaning", "text", "goal", "loogle", "leanexplore", "leansearch"
]
DEFAULT_LIMIT = 10
