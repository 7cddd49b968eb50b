"""The four official clients, each in one process that visits whole batches of URLs."""

import fcntl
import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.workers.probe.mcp.test_official_sdks import ENVIRONMENTS, python_of

DRIVERS = Path(__file__).parent / "drivers"


def node_driver():
    """Installs the pinned packages on first use, and again when the pins change."""
    folder, pins = ENVIRONMENTS / "typescript-clients", (DRIVERS / "package-lock.json").read_text()
    installed = folder / "installed.txt"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in ("package.json", "package-lock.json", "driver.mjs"):
            if not (folder / name).exists() or (folder / name).read_text() != (DRIVERS / name).read_text():
                shutil.copy(DRIVERS / name, folder)
        if not (installed.exists() and installed.read_text() == pins):
            subprocess.run(
                ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True
            )
            installed.write_text(pins)
    return folder / "driver.mjs"


@contextmanager
def official_clients():
    """Gives a function from each client's URLs to its results: for a URL, `tools` or `error`."""
    commands = {f"python-{n}": [python_of(f"mcp-{n}"), DRIVERS / "driver.py", n] for n in "12"}
    commands |= {f"typescript-{n}": ["node", node_driver(), n] for n in "12"}
    with ExitStack() as stack:
        drivers = {}
        for client, command in commands.items():
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            drivers[client] = stack.enter_context(process)
            stack.callback(process.kill)

        def visit(urls_of, seconds):
            for client, driver in drivers.items():
                print(
                    json.dumps({"urls": urls_of(client), "seconds": seconds}), file=driver.stdin, flush=True
                )
            return {client: json.loads(driver.stdout.readline()) for client, driver in drivers.items()}

        yield visit
