"""The names of the actions. `actions/table.py` has the rest."""

from typing import Literal

Verb = Literal["restart", "rescan", "cordon", "uncordon", "drain", "probe", "test", "evict", "clean"]
