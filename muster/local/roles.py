"""Runs roles as processes of this machine, restarts one that dies, and stops them all."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from muster.local.keeper import end_with_parent
from muster.local.role_log import Listener, RoleLog
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings, as_environment
from muster_core.text import printable

_QUICK_DEATH_SECONDS = 30
_QUICK_DEATHS = 3


class Role:
    """One `muster` command in a process group of its own, logging to a file in the home.

    `listener` gets each line of the log too, on another thread.
    """

    def __init__(
        self, name: str, arguments: Sequence[str], settings: Settings, listener: Listener | None = None
    ) -> None:
        self.name = name
        self.log = settings.home / "logs" / f"{name}.log"
        self._command = [sys.executable, "-P", "-m", "muster", *arguments]
        self._environment = os.environ | as_environment(settings)
        self._listener = listener
        self._quick_deaths = 0
        self._start()

    @property
    def finished(self) -> bool:
        return self.process.poll() == 0

    def revive(self) -> bool:
        """Start it again if it has ended. One that keeps ending at once is an error."""
        if self.process.poll() is None:
            return False
        self.kill()
        quick = time.monotonic() - self._started < _QUICK_DEATH_SECONDS
        self._quick_deaths = self._quick_deaths + 1 if quick else 0
        if self._quick_deaths >= _QUICK_DEATHS:
            cause = printable(self._output.last_line.removeprefix("Error: "))
            raise MusterError(f"The {self.name} keeps stopping: {cause} (see {self.log})")
        self._start()
        return True

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._output.await_end()

    def _start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        assert self.process.stderr
        self._output = RoleLog(self.process.stderr, self.log, self._listener)
        self._started = time.monotonic()


def stop_roles(roles: Sequence[Role], seconds: float, impatient: Callable[[], bool]) -> None:
    """Let them finish what is in flight, for so long or until the user insists."""
    for role in roles:
        role.process.terminate()
    deadline = time.monotonic() + seconds
    while (
        any(role.process.poll() is None for role in roles) and time.monotonic() < deadline and not impatient()
    ):
        time.sleep(0.05)
    for role in roles:
        role.kill()
