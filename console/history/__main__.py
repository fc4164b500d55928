"""Brings the cache of the history up to date, leaving out the recordings that the arguments name."""

import os
import sys
from pathlib import Path

from console.history import load_past

os.nice(10)
load_past(besides=[Path(each) for each in sys.argv[1:]])
