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

from muster.local.keeper import end_with_parent
from muster.local.named_command import run_as

_SHARED = (
    "analytics.build.analyze",
    "analytics.events.kinds",
    "analytics.events.messages",
    "celery.apps.worker",
    "celery.concurrency.prefork",
    "dispatcher.gateway.tokens",
    "kombu.transport.redis",
    "limits",
    "muster_core.broker.client",
    "workers.probe",
)
"""The large modules that several roles use, besides those that the command has imported already."""


class Spare:
    """A forked process that runs one `muster` command. It has the methods of `Popen` that a role needs."""

    def __init__(self, earlier: Sequence["Spare"]) -> None:
        orders, self._orders = multiprocessing.Pipe(duplex=False)
        reading, writing = os.pipe()
        self.stderr = os.fdopen(reading, "rb")
        self._process = multiprocessing.get_context("fork").Process(
            target=self._obey, args=(orders, writing, earlier)
        )
        self._process.start()
        orders.close()
        os.close(writing)
        self.pid = self._process.pid or 0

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

    def _obey(self, orders: Connection, log: int, earlier: Sequence["Spare"]) -> None:
        """Leave the terminal, wait for a command, and run it. This runs in the forked process."""
        os.setsid()
        end_with_parent()
        # If the parent is killed, a fork that held its ends of the pipes would wait on them for ever.
        for spare in (*earlier, self):
            spare._orders.close()
            spare.stderr.close()
        nothing = os.open(os.devnull, os.O_RDWR)
        for standard, source in enumerate((nothing, nothing, log)):
            os.dup2(source, standard)
        name, arguments, variables = orders.recv()
        os.environ.update(variables)
        run_as(name, arguments)


@contextmanager
def spare_processes(count: int) -> Iterator[list[Spare]]:
    """Fork `count` spare processes, and yield a list to take them from. Any that still run are then ended.

    The list is empty on other systems than Linux, whose own libraries may not survive a fork. It is also
    empty once prometheus-client is imported, because each role has to set that library up for itself, and
    if the command was started with a standard stream closed, because a fork would lack that stream too.
    """
    spares: list[Spare] = []
    has_streams = all((sys.stdin, sys.stdout, sys.stderr))
    try:
        if sys.platform == "linux" and "prometheus_client" not in sys.modules and has_streams:
            for module in _SHARED:
                importlib.import_module(module)
            # A garbage collection would otherwise write to every object, and so copy the shared memory.
            gc.freeze()
            for _ in range(count):
                spares.append(Spare(spares))
        yield spares.copy()
    finally:
        for spare in spares:
            spare.terminate()
            spare.wait()
