"""Runs roles as processes of this machine, restarts one that dies, and stops them all."""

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
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings, as_environment
from muster_core.text import printable

_QUICK_DEATH_SECONDS = 30
_QUICK_DEATHS = 3
_LOG_END_SECONDS = 5


class Role:
    """One `muster` command in a process group of its own, logging to a file in the home.

    `listener` gets each line of the log too, on another thread.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        settings: Settings,
        listener: Callable[[dict[str, Any]], None] = lambda _: None,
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
            cause = printable(self._last_line.removeprefix("Error: "))
            raise MusterError(f"The {self.name} keeps stopping: {cause} (see {self.log})")
        self._start()
        return True

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._copying.join(_LOG_END_SECONDS)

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
        self._last_line = ""
        self._copying = threading.Thread(target=self._copy_log, args=(self.process.stderr,), daemon=True)
        self._copying.start()
        self._started = time.monotonic()

    def _copy_log(self, pipe: IO[bytes]) -> None:
        """Copy the log to its file. It passes through here so that it can be heard when the disk is full."""
        with pipe:
            for line in pipe:
                with suppress(OSError), self.log.open("ab") as file:
                    file.write(line)
                self._last_line = line.decode(errors="replace").strip() or self._last_line
                if line.startswith(b'{"time"'):
                    # Two processes' long lines may be mixed up.
                    with suppress(ValueError):
                        self._listener(json.loads(line))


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
