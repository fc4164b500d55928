"""Runs the parts named on the command line, or all but the two that take half an hour each."""

import compileall
import os
import sys
import tempfile
from pathlib import Path

import console
from benchmarks import beside_k9s, limits, recording, waiting

PARTS = {
    "k9s": beside_k9s.run,
    "waiting": waiting.run,
    "small": limits.small,
    "recording": recording.run,
    "largest": limits.largest,
    "soak": limits.soak,
}

chosen = sys.argv[1:] or [name for name in PARTS if name not in ("largest", "soak")]
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"there is no part {unknown.pop()!r}; there are {', '.join(PARTS)}")
# An installed package has its bytecode, and a checkout may not.
compileall.compile_dir(Path(console.__file__).parent, quiet=1)
with tempfile.TemporaryDirectory() as folder:
    # Neither program may read the user's kubeconfig or settings, or leave anything among them.
    for variable in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "KUBECONFIG"):
        os.environ[variable] = str(Path(folder, variable.lower()))
    for name in chosen:
        PARTS[name](Path(folder))
