"""Times `muster check` from start to exit, against a test server behind TLS that answers at once."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.stage import arguments, require, spread_of, tls_lab


def main() -> None:
    given = arguments(__doc__, runs=11)
    walls, cpus = [], []
    with tempfile.TemporaryDirectory() as home:
        lab = tls_lab(root := Path(home, "root.pem"), reply_seconds=0)
        environment = os.environ | {"MUSTER_HOME": home, "MUSTER_CA_FILE": str(root)}
        # An installed Muster has its bytecode. The first run, which is not counted, writes that.
        environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": home}
        with lab.listening():
            command = [
                sys.executable,
                "-P",
                "-m",
                "muster",
                "check",
                f"https://localhost:{lab.port}/dual/mcp",
            ]
            for _ in range(1 + given.runs):
                started, before = time.monotonic(), _children_cpu_seconds()
                done = subprocess.run(command, env=environment, capture_output=True, text=True)
                walls.append(time.monotonic() - started)
                cpus.append(_children_cpu_seconds() - before)
                require(done.returncode == 0 and "modern" in done.stdout, done.stdout + done.stderr)
    print(f"Seconds from start to exit, median (range): {spread_of(walls[1:])}")
    print(f"CPU seconds: {spread_of(cpus[1:])}")


def _children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    main()
