"""The four official clients, each in one process that visits whole batches of URLs."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.npm import with_packages
from tests.workers.probe.mcp.test_official_sdks import python_of

DRIVERS = Path(__file__).parent / "drivers"


def node_driver():
    return with_packages(DRIVERS, "typescript-clients") / "driver.mjs"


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
