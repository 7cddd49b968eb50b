"""Installs pinned npm packages for the tests, beside their Python environments."""

import fcntl
import shutil
import subprocess
from pathlib import Path

ENVIRONMENTS = Path(__file__).parents[1] / ".sdks"


def with_packages(source, name):
    """A copy of the folder `source` with its packages, made on first use and when a file changes."""
    folder, stamp = ENVIRONMENTS / name, ENVIRONMENTS / name / "installed.txt"
    wanted = "".join(path.read_text() for path in sorted(source.glob("*.*js*")))
    ENVIRONMENTS.mkdir(exist_ok=True)
    with (ENVIRONMENTS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (stamp.exists() and stamp.read_text() == wanted):
            shutil.copytree(source, folder, dirs_exist_ok=True)
            subprocess.run(
                ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True
            )
            stamp.write_text(wanted)
    return folder
