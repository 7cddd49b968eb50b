"""Reads how often a server is to be checked (`every`), and how slow it may be (`slower_than`)."""

from datetime import timedelta

from muster_core.durations import in_short, parse_duration
from muster_core.errors import BadInput

WATCH_COLUMNS = ("every", "slower_than")
SHORTEST_INTERVAL = 5
_LONGEST = timedelta(days=1)


def read_interval(text: str, origin: str = "every") -> int:
    """Return the seconds between checks that `text` asks for. `origin` names the text in an error."""
    seconds = _duration(text, origin).total_seconds()
    if seconds < SHORTEST_INTERVAL:
        raise BadInput(
            f"{origin} is too short, since a failed check needs time to be tried again: "
            f"the shortest interval is {in_short(SHORTEST_INTERVAL)}"
        )
    if not seconds.is_integer():
        raise BadInput(f"{origin} must be a whole number of seconds")
    return int(seconds)


def read_slow_limit(text: str) -> int:
    """Return the milliseconds that a `slower_than` cell allows a check to take."""
    return _duration(text, "slower_than") // timedelta(milliseconds=1)


def _duration(text: str, origin: str) -> timedelta:
    try:
        duration = parse_duration(text)
    except BadInput as error:
        raise BadInput(f"{origin} is not valid: {error}") from None
    if duration > _LONGEST:
        raise BadInput(f"{origin} is too long: give at most one day")
    return duration
