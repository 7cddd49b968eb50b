"""Picks the log lines of the worker, the dispatcher and other processes that the terminal should show."""

from collections import defaultdict
from typing import Any

from muster_core.text import printable


class LogNotices:
    """Remembers which problems have been reported, so that each is printed only once."""

    def __init__(self) -> None:
        self._failing: set[tuple[str, str]] = set()
        self._errors: defaultdict[str, set[str]] = defaultdict(set)

    def notice_for(self, role: str, line: dict[str, Any]) -> str | None:
        """Return the message to print for a child process's log line, or None if it is not worth printing.

        `role` names the process, such as the dispatcher. A line is printed if a recurring task starts to fail
        or works again, or if it is an error that has not been printed since the process last recovered.
        """
        if "chore" in line:
            chore = (role, line["chore"])
            if line["failing"] == (chore in self._failing):
                return None
            self._failing ^= {chore}
            if not line["failing"]:
                self._errors[role].clear()
        elif line["level"] in ("error", "critical") and line["message"] not in self._errors[role]:
            self._errors[role].add(line["message"])
        else:
            return None
        return printable(f"{role}: {line['message']}")
