"""Forks the processes of a local fleet ahead of time, so that they share one copy of the libraries.

A process that is started afresh spends about 50 MB on importing what the others have imported too. A fork
shares that memory, but is safe only while its parent has no threads, locks or connections. `muster up`
therefore forks *spare* processes before it does anything else. Each waits until it is given a command.
"""

import gc
import importlib
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from muster.cli import main
from muster.local.keeper import end_with_parent

_SHARED = (
    "analytics.build.analyze",
    "celery.apps.worker",
    "celery.concurrency.prefork",
    "kombu.transport.redis",
    "limits",
    "muster_core.broker.client",
    "workers.probe",
)
"""The large modules that several roles use, besides those that the command has imported already."""


class Spare:
    """A forked process that runs one `muster` command. It has the methods of `Popen` that a role needs."""

    def __init__(self) -> None:
        orders, self._orders = multiprocessing.Pipe(duplex=False)
        reading, writing = os.pipe()
        self._process = multiprocessing.get_context("fork").Process(target=_obey, args=(orders, writing))
        self._process.start()
        orders.close()
        os.close(writing)
        self.pid = self._process.pid or 0
        self.stderr = os.fdopen(reading, "rb")

    def run(self, name: str, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        """Start the command with these further environment variables. `top` then shows it as `name`."""
        # A spare that has been killed looks like a role that has stopped, and is replaced like one.
        with self._orders, suppress(BrokenPipeError):
            self._orders.send((name, arguments, variables))

    def poll(self) -> int | None:
        return self._process.exitcode

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.join()


def _obey(orders: Connection, log: int) -> None:
    """Leave the terminal, wait for a command, and run it."""
    os.setsid()
    end_with_parent()
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard, source in enumerate((nothing, nothing, log)):
        os.dup2(source, standard)
    name, arguments, variables = orders.recv()
    Path("/proc/self/comm").write_text(name)
    os.environ.update(variables)
    main(arguments, prog_name="muster")


@contextmanager
def spare_processes(count: int) -> Iterator[list[Spare]]:
    """Fork `count` spare processes, and yield a list to take them from. Those left over are ended.

    The list is empty on other systems than Linux, whose own libraries may not survive a fork. It is also
    empty once prometheus-client is imported, because each role has to set that library up for itself.
    """
    spares: list[Spare] = []
    try:
        if sys.platform == "linux" and "prometheus_client" not in sys.modules:
            for module in _SHARED:
                importlib.import_module(module)
            # A garbage collection would otherwise write to every object, and so copy the shared memory.
            gc.freeze()
            spares.extend(Spare() for _ in range(count))
        yield spares
    finally:
        for spare in spares:
            spare.terminate()
            spare.wait()
