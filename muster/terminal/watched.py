"""Prints a line when a watched server changes state, such as when an outage begins or ends.

The states come from the same verdicts and outages as the messages and the pages.
"""

import json
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from analytics.events.due import slowness
from analytics.events.kinds import KINDS, latest_time
from analytics.events.maintenance import Windows
from analytics.report.wording import lasting
from muster.terminal.adding import say
from muster.terminal.hindrances import Row, hindrance, name_of, watched_servers
from muster_core.durations import in_words
from muster_core.records.reasons import REASONS
from muster_core.runtime.settings import Settings
from muster_core.store.changes import OnChange
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.text import counted, printable, some

_LOST_ROUNDS = 2
"""A server counts as not measured after this many rounds in a row without a pass or a failure."""
_NAMES_SHOWN = 12
_NEVER = datetime.fromtimestamp(0, UTC)
_LOOK_ANYWAY_SECONDS = 300
_SLOWNESS_SECONDS = 60
_OUTAGE, _RECOVERY, _UNMEASURED = (KINDS[event].heading for event in ("outage", "recovery", "unmeasured"))
_UNWATCHED = KINDS["unwatched"].heading
_WORKING, _PLANNED = "Working", "Down for maintenance"
_NOT_COUNTED = "Either they are down, or the network that Muster checks from is."
_NOT_MENDED = "This closes the outage, and does not mean that the fault is mended."
_PASS_TIMES = sql(
    "analytics.build",
    "pass_times",
    rounds="round >= {round:DateTime('UTC')}",
    verdicts="(build IN current_builds OR build = {preview:UInt64}) AND url = {url:String}",
)
_FIRST_PASS = f"SELECT minOrNull(greatest(round, answered_at)) FROM ({_PASS_TIMES})"


class _State(NamedTuple):
    word: str
    round: datetime
    """The latest round that the state rests on."""
    detail: str = ""


def watching(intervals: list[Row]) -> str:
    """Say how many `servers` are watched at each interval, which a row gives in `seconds`."""
    parts = (f"{counted(row['servers'], 'server')} every {in_words(row['seconds'])}" for row in intervals)
    return f"Watching {', and '.join(parts) or 'no server'}."


class WatchedStates:
    """Remembers what the terminal has said of each watched server, and says only what has changed."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._settings = settings
        self._since = trusted_now(store).replace(microsecond=0)
        self._figures = OnChange(store, _LOOK_ANYWAY_SECONDS, previews=True)
        self._has_limits = False
        self._intervals: list[Row] = []
        self._hindrances: dict[str, str] = {}
        self._states: dict[str, _State] = {}
        self._down_since: dict[str, datetime] = {}
        self._back_at: dict[str, datetime] = {}
        self._slow: set[str] = set()
        self._names: dict[str, str] = {}
        self._lists_are_changing = False

    def tell(self, store: Store) -> None:
        """Print what has changed since the last call. Call this every few seconds, with the same store."""
        # Slowness is found in the checks, and new checks do not count as a change.
        minute = self._has_limits and time.time() // _SLOWNESS_SECONDS
        self._figures.run(lambda: self._tell(store), minute, self._lists_are_changing and time.time())

    def _tell(self, store: Store) -> None:
        if (intervals := store.rows(sql(__package__, "watched_intervals"))) != self._intervals:
            self._intervals = intervals
            say(watching(intervals))
        elif not (intervals or self._down_since or store.value("SELECT count() FROM endpoint_intervals")):
            return
        servers = {row["url"]: row for row in watched_servers(store, self._since)}
        hindrances = {url: hindrance(server, self._settings) for url, server in servers.items()}
        for url, sentence in hindrances.items():
            if sentence and sentence != self._hindrances.get(url):
                say(sentence)
        self._hindrances = hindrances
        self._has_limits = any(server["has_limit"] for server in servers.values())
        checked = {url: row for url, row in servers.items() if not (row["by_operator"] or row["by_robots"])}
        self._names |= {url: name_of(server) for url, server in checked.items()}
        self._tell_of_states(store, checked, trusted_now(store))

    def _tell_of_states(self, store: Store, servers: dict[str, Row], now: datetime) -> None:
        """Print each change of state. Servers that change together in the same way share a line."""
        preview = store.value(sql("analytics", "latest_preview"))
        rows = store.rows(sql(__package__, "watched_states"), since=self._since, preview=preview)
        windows, news = Windows(store, self._since), defaultdict(list)
        for url in self._give_up(store, self._down_since.keys() - servers.keys(), now):
            news[_UNWATCHED, _NOT_MENDED].append(self._names[url])
        for row in rows:
            told, state = self._states.get(url := row["url"]), _state_of(row)
            if url not in servers or not state or (told and state.round < told.round):
                continue
            planned = windows.cover(url, state.round, now)
            if planned and state.word == _OUTAGE and not (told and told.word == _OUTAGE):
                state = state._replace(word=_PLANNED)
            self._states[url] = state
            if state.word in (_OUTAGE, _PLANNED):
                self._down_since.setdefault(url, row["started_at"])
            if state.word == _WORKING and (lasted := self._end_outage(store, row, told, preview)):
                news[_RECOVERY, f"The outage lasted {lasting(lasted)}."].append(self._names[url])
            elif not told or told.word != state.word:
                news[state.word, state.detail].append(self._names[url])
        for row in slowness(store, now) if self._has_limits else ():
            url, is_slow = row["url"], bool(row["state"])
            if url in servers and row["round"] >= self._since and is_slow != (url in self._slow):
                self._slow ^= {url}
                took = latest_time(json.loads(row["details"]))
                news[KINDS["slow" if is_slow else "fast_again"].heading, took].append(self._names[url])
        for (word, detail), names in news.items():
            say(f"{now:%H:%M:%S} UTC  {word}: {some(sorted(names), _NAMES_SHOWN)}. {detail}".rstrip())

    def _give_up(self, store: Store, urls: set[str], now: datetime) -> set[str]:
        """Forget the outages of servers that are no longer checked, and return the URLs of those servers.

        This waits while a list is changing, because a server that is being renamed will be back at once.
        """
        self._lists_are_changing = bool(
            urls and store.value(sql("analytics.events", "changing_lists"), now=now)
        )
        if self._lists_are_changing:
            return set()
        for url in urls:
            del self._down_since[url]
            self._states[url], self._back_at[url] = _State(_UNWATCHED, now), now
        return urls

    def _end_outage(self, store: Store, row: Row, told: _State | None, preview: int) -> timedelta | None:
        """Return the length of a working server's outage, if its end has not been printed yet.

        The outage may have left the figures since it was printed, or have come and gone between two looks.
        """
        url, started_at, ended_at = row["url"], row["started_at"], row["ended_at"]
        is_new = ended_at and ended_at > self._since and started_at > self._back_at.get(url, _NEVER)
        if not (since := self._down_since.pop(url, started_at if is_new else None)):
            return None
        if not is_new:
            ended_at = store.value(_FIRST_PASS, url=url, round=told.round if told else since, preview=preview)
        self._back_at[url] = ended_at or row["passed_at"]
        return self._back_at[url] - since


def _state_of(row: Row) -> _State | None:
    """Return a server's state, or None while it is unclear, as after a single failed round."""
    round = max(row["passed_at"], row["failed_at"])
    if row["lost"] >= _LOST_ROUNDS:
        # A refused address has a line of its own, which says how to allow it.
        cause = row["lost_reason"]
        return None if cause == "address_refused" else _State(_UNMEASURED, round, _why_lost(cause))
    if row["started_at"] and not row["ended_at"]:
        reason = REASONS.get(row["reason"])
        why = reason.meaning if reason else printable(row["reason"])
        return _State(_OUTAGE, round, f"Failing since {row['started_at']:%F %T} UTC. {why}")
    return _State(_WORKING, round) if row["passed_at"] > row["failed_at"] and not row["lost"] else None


def _why_lost(cause: str) -> str:
    if cause == "not_counted":
        return _NOT_COUNTED
    return REASONS[cause].meaning if cause in REASONS else "The checks are not made. See `muster status`."
