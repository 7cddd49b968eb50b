"""Gives a process, and all that it starts, a wrong wall clock. ClickHouse reads the true one."""

import os
import subprocess
from pathlib import Path


def shifted(seconds, *python_path):
    """The environment for a clock that is so many seconds fast."""
    library = subprocess.check_output(["faketime", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    paths = [*python_path, Path(__file__).parent, os.environ.get("PYTHONPATH")]
    return {
        "LD_PRELOAD": library,
        "FAKETIME": f"{round(seconds):+}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
    }
