"""Runs the fleet's roles, such as a worker or the dispatcher, as processes on this machine."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from muster.local.keeper import end_with_parent
from muster.local.log_files import logged_lines
from muster.local.spares import Spare
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings, as_environment
from muster_core.text import printable

_QUICK_DEATH_SECONDS = 30
_QUICK_DEATHS = 3
_LOG_END_SECONDS = 5


class Role:
    """Runs one `muster` command in its own process group, and writes its log to Muster's home folder.

    `listener` is also called with each JSON line of the log, from another thread. If a `spare` process is
    given, the command runs there first. After a failure, it always runs in a new process.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        settings: Settings,
        listener: Callable[[dict[str, Any]], None] = lambda _: None,
        spare: Spare | None = None,
    ) -> None:
        self.name = name
        self.log = settings.home / "logs" / f"{name}.log"
        self._arguments = arguments
        self._variables = as_environment(settings)
        self._listener = listener
        self._quick_deaths = 0
        self._start(spare)

    @property
    def finished(self) -> bool:
        return self.process.poll() == 0

    def revive(self) -> bool:
        """Start the process again if it has ended, and return whether it had.

        Raise an error if it has ended soon after starting several times in a row.
        """
        if self.process.poll() is None:
            return False
        self.kill()
        quick = time.monotonic() - self._started < _QUICK_DEATH_SECONDS
        self._quick_deaths = self._quick_deaths + 1 if quick else 0
        if self._quick_deaths >= _QUICK_DEATHS:
            cause = printable(self._last_line.removeprefix("Error: "))
            raise MusterError(f"The {self.name} keeps stopping: {cause} (see {self.log})")
        self._start()
        return True

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._copying.join(_LOG_END_SECONDS)

    def _start(self, spare: Spare | None = None) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        if spare:
            spare.run(self.name, self._arguments, self._variables)
        self.process = spare or subprocess.Popen(
            [sys.executable, "-P", "-m", "muster.local.named_command", self.name, *self._arguments],
            env=os.environ | self._variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        self._last_line = ""
        self._copying = threading.Thread(target=self._copy_log, args=(self.process.stderr,), daemon=True)
        self._copying.start()
        self._started = time.monotonic()

    def _copy_log(self, pipe: IO[bytes]) -> None:
        """Copy the process's log to its file and to the listener.

        The log goes through a pipe so that its errors can still be shown when the disk is full.
        """
        for line in logged_lines(pipe, self.log):
            self._last_line = line.decode(errors="replace").strip() or self._last_line
            if line.startswith(b'{"time"'):
                # Long lines from two processes may be interleaved, and then are not valid JSON.
                with suppress(ValueError):
                    self._listener(json.loads(line))


def stop_roles(roles: Sequence[Role], seconds: float, impatient: Callable[[], bool]) -> None:
    """Ask the child processes to stop, and kill any left after `seconds` or once `impatient` returns True."""
    for role in roles:
        role.process.terminate()
    deadline = time.monotonic() + seconds
    while (
        any(role.process.poll() is None for role in roles) and time.monotonic() < deadline and not impatient()
    ):
        time.sleep(0.05)
    for role in roles:
        role.kill()
