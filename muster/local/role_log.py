"""Copies a role's log to its file. It passes through here so that it can be heard when the disk is full."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

Listener = Callable[[dict[str, Any]], None]
_END_SECONDS = 5


class RoleLog:
    def __init__(self, pipe: IO[bytes], path: Path, listener: Listener | None) -> None:
        self.last_line = ""
        self._thread = threading.Thread(target=self._copy, args=(pipe, path, listener), daemon=True)
        self._thread.start()

    def await_end(self) -> None:
        self._thread.join(_END_SECONDS)

    def _copy(self, pipe: IO[bytes], path: Path, listener: Listener | None) -> None:
        with pipe:
            for line in pipe:
                with suppress(OSError), path.open("ab") as file:
                    file.write(line)
                self.last_line = line.decode(errors="replace").strip() or self.last_line
                if listener and line.startswith(b'{"time"'):
                    # Two processes' long lines may be mixed up.
                    with suppress(ValueError):
                        listener(json.loads(line))
