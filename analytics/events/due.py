"""Finds the webhook events that should be sent, and records what the receiver has been told.

Past figures are calculated again whenever their inputs or the rules change, and outages may then move, split
or appear. Two tables keep that from notifying anyone:

`webhook_progress` has the round up to which events have been dealt with, and only later rounds bring news.
`webhook_deliveries` has what the receiver last heard on each topic, such as that an endpoint is down. An
event is sent only if it is later than that message, and says something else.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from more_itertools import chunked, unique_everseen

from analytics.discounts.decisions import Row
from analytics.discounts.unreachable import reach_by_round
from analytics.events.maintenance import Windows
from muster_core.catalog.choosing import CHOSEN
from muster_core.store.client import Store, sql
from muster_core.store.clocks import TOLERANCE

GIVE_UP_AFTER = timedelta(days=3)
FLEET = ""
"""Stands in for the URL in an event that is about Muster itself, and not about one server.

It is also the key in `webhook_watches` that records since when such events are sent.
"""

_NEVER = datetime.fromtimestamp(0, UTC)
_IDS_PER_QUERY = 1000
_TOLD = sql(__package__, "told")
_WATCHED = sql(__package__, "watched", chosen=CHOSEN)
_OF_SERVERS = [sql(__package__, name, told=_TOLD, watched=_WATCHED) for name in ("events", "conditions")]
_LIMITS = {"unmeasured_seconds": 300, "slow_checks": 3}
_PROGRESS = "SELECT sequence, round, held FROM webhook_progress ORDER BY sequence DESC LIMIT 1"
_DELIVERED = "SELECT id FROM webhook_deliveries WHERE id IN {ids:Array(String)}"
_FLEET_WATCH = f"""
SELECT cityHash64('') AS subject, (SELECT min(after_round) FROM webhook_watches WHERE choice = '') AS horizon,
    groupArray((topic, told_round, told_state)) AS told
FROM ({_TOLD}) WHERE endpoint = cityHash64('') AND startsWith(topic, 'unreachable')
"""


class Told(NamedTuple):
    """Holds what the webhook's receiver last heard on one topic, such as whether an endpoint is down.

    `round` is the start of the round of checks that the message was about.
    """

    round: datetime = _NEVER
    state: str = ""


@dataclass(frozen=True)
class Event:
    """Describes one thing to tell the webhook's receiver, such as the start of an outage.

    `event` is the kind of event, and `at` is when it happened. `round` is the latest round of checks that it
    tells of. `key` tells it apart from other events of that kind for the same `url`, and `subject` is the
    hash of that URL. `topic` groups related events, such as an outage and its recovery, and `state` is what
    the receiver knows about the topic once it has this event. `seen` is the round up to which the URL's
    events have already been dealt with.
    """

    event: str
    at: datetime
    round: datetime
    key: str
    details: dict[str, Any]
    subject: int
    topic: str
    seen: datetime
    state: str = ""
    url: str = FLEET
    listings: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        """Return an id that is the same on every delivery of this event, so a receiver can drop repeats."""
        return hashlib.sha256(f"{self.event} {self.url} {self.key}".encode()).hexdigest()[:32]


class DueEvents:
    """Finds the events that should be sent now, and lists them in `events`, oldest first.

    `preview` is the number of a preview, which adds the watched servers' newest verdicts to the figures.
    """

    def __init__(self, store: Store, choices: list[str], now: datetime, preview: int = 0) -> None:
        self._preview = preview
        self._store, self._now, self._oldest = store, now, now - GIVE_UP_AFTER
        # This is read before the events, so that a round analysed meanwhile is looked at again.
        self._analysed = store.value(sql(__package__, "analysed"), oldest=self._oldest) or _NEVER
        [self._progress] = store.rows(_PROGRESS) or [{"sequence": 0, "round": _NEVER, "held": {}}]
        # Progress that was made while the clock ran ahead would hide every new round.
        self._seen = self._progress["round"] if self._progress["round"] <= now + TOLERANCE else _NEVER
        self._told: dict[tuple[int, str], Told] = {}
        self._windows = Windows(store, self._oldest)
        found = sorted(
            [*self._of_servers(choices), *self._of_the_fleet()], key=lambda e: (e.at, e.event, e.url)
        )
        self.events = self._undelivered(list(filter(None, map(self._as_news, found))))

    def note_delivery(self, event: Event) -> None:
        """Record that the receiver has accepted the event."""
        row = {name: getattr(event, name) for name in ("id", "subject", "topic", "round", "state")}
        self._store.insert("webhook_deliveries", [row | {"delivered_at": self._now.replace(microsecond=0)}])

    def note_progress(self, waiting: Iterable[Event]) -> None:
        """Record that the webhooks of all analysed rounds have been sent, except for those in `waiting`.

        The endpoints of the `waiting` events keep their earlier position, so that those events are found
        again.
        """
        progress = {"round": self._analysed, "held": {event.subject: event.seen for event in waiting}}
        if self._analysed > _NEVER and progress | {"sequence": self._progress["sequence"]} != self._progress:
            self._store.insert("webhook_progress", [progress | {"sequence": self._progress["sequence"] + 1}])

    def _of_servers(self, choices: list[str]) -> Iterator[Event]:
        moments = {"now": self._now, "oldest": self._oldest, "seen": self._seen}
        for query in _OF_SERVERS:
            for row in self._store.rows(query, choices=choices, preview=self._preview, **moments, **_LIMITS):
                row["subject"], row["details"] = row.pop("endpoint"), json.loads(row["details"])
                self._told[row["subject"], row["topic"]] = Told(row.pop("told_round"), row.pop("told_state"))
                event = Event(**row)
                planned = event.event == "outage" and self._windows.cover(event.url, event.round)
                if not (planned or self._windows.cover(event.url, self._now)):
                    yield event

    def _of_the_fleet(self) -> Iterator[Event]:
        """Yield the possible events about Muster's own ability to measure, as opposed to those about servers.

        Each new round yields an event that says whether the servers could be reached at all. A region whose
        checks did not count yields another. The caller drops the events that tell nothing new.
        """
        [watch] = self._store.rows(_FLEET_WATCH, now=self._now)
        subject, horizon = watch["subject"], watch["horizon"] or _NEVER
        self._told |= {(subject, topic): Told(round, state) for topic, round, state in watch["told"]}
        seen = max(self._progress["held"].get(subject, self._seen), horizon, self._oldest)

        def event(name: str, round: datetime, details: dict[str, Any], topic: str, state: str) -> Event:
            key = f"{int(round.timestamp())} {details['region']}"
            return Event(name, round, round, key, details, subject, topic, seen, state)

        alarms: dict[datetime, Row] = {}
        for row in reach_by_round(self._store, seen.date(), self._preview):
            if (round := row.pop("round")) <= seen:
                continue
            row["region"] = row["regions"][0]
            # The watched servers may be reachable while the others are not, and the other way round.
            topic = f"unreachable every {every}" if (every := row.pop("every")) else "unreachable"
            if row["unreachable"]:
                alarms[round] = row
                if 0 < row["servers"] - row["reached"] <= self._windows.servers_at(round):
                    continue  # The servers that cannot be reached may all be in maintenance.
                name = "no_witness" if row["cause"] == "no_witness" else "discount"
                yield event(name, round, row, topic, "unreachable")
            else:
                details = {name: row[name] for name in ("region", "regions", "servers", "reached")}
                yield event("reachable", round, details, topic, "")
        for row in self._store.rows(sql(__package__, "troubles"), after=seen, horizon=horizon):
            name, round = row.pop("event"), row.pop("round")
            # An alarm stands for its whole round, except for a region whose false passes it does not mention.
            alarm = alarms.get(round)
            if not alarm or (row["cause"] == "false_passes" and row["region"] not in alarm["regions"]):
                yield event(name, round, row | {"unreachable": False}, f"region {row['region']}", str(round))

    def _as_news(self, event: Event) -> Event | None:
        """Return the event as it is to be sent, or None if the webhook's receiver already knows its news.

        Call this for the oldest event first, because each call updates what the receiver is taken to know.
        """
        told = self._told.get((event.subject, event.topic), Told())
        if event.round <= told.round:
            return None
        if event.event == "recovery" and told.state:
            # A recovery names the start that was announced, wherever a rebuild has moved it.
            announced = json.loads(told.state)
            start = announced["started_at"]
            key = str(int(datetime.fromisoformat(start).timestamp()))
            event = replace(event, key=key, details=announced | event.details | {"started_at": start})
        elif event.event == "recovery":
            # The outage was under way when the watch began, unless this is the end of one that has ended.
            if not event.key or int(event.key) <= told.round.timestamp():
                return None
            if self._windows.cover(event.url, datetime.fromtimestamp(int(event.key), UTC), event.round):
                return None
        elif event.state == told.state or (event.event == "outage" and told.state):
            return None
        self._told[event.subject, event.topic] = Told(event.round, event.state)
        return event

    def _undelivered(self, events: list[Event]) -> list[Event]:
        """Leave out the events whose id has been delivered, and all but the first of those that share one."""
        known = {
            id
            for ids in chunked({event.id for event in events}, _IDS_PER_QUERY)
            for (id,) in self._store.stream(_DELIVERED, ids=ids)
        }
        return [event for event in unique_everseen(events, lambda event: event.id) if event.id not in known]
