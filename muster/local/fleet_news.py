"""Picks from the roles' logs what the person at the terminal must hear, and says it once."""

from collections import defaultdict
from typing import Any

from muster_core.text import printable


class FleetNews:
    def __init__(self) -> None:
        self._failing: set[tuple[str, str]] = set()
        self._errors: defaultdict[str, set[str]] = defaultdict(set)

    def of(self, role: str, line: dict[str, Any]) -> str | None:
        """A chore that starts to fail or works again, or an error that is new since the role recovered."""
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
