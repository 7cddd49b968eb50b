"""Finds the events that should be sent, and records what each destination has been told.

Past figures are calculated again whenever their inputs or the rules change, and outages may then move, split
or appear. Two tables, which have rows for each destination, keep that from notifying anyone:

`webhook_progress` has the round up to which events have been dealt with, and only later rounds bring news.
`webhook_deliveries` has what the receiver last heard on each topic, such as that an endpoint is down. An
event is sent only if it is later than that message, and says something else.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

from more_itertools import chunked, map_reduce, unique_everseen

from analytics.discounts.decisions import Row
from analytics.discounts.unreachable import reach_by_round
from analytics.events.maintenance import Windows
from muster_core.catalog.choosing import CHOSEN
from muster_core.records.plan import SLOW_TIER_ROUNDS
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
_SLOW = sql(__package__, "slow")
_PARTS = {
    "told": _TOLD,
    "watched": _WATCHED,
    "slow": _SLOW,
    "sign_ins": sql(__package__, "sign_ins"),
    "changing_lists": sql(__package__, "changing_lists"),
    "pass_times": sql(
        "analytics.build",
        "pass_times",
        rounds="round >= {oldest:DateTime('UTC')}",
        verdicts="(build IN current_builds OR build = {preview:UInt64}) "
        "AND day >= toDate({oldest:DateTime('UTC')}) "
        "AND url IN (SELECT url FROM watched WHERE told_state != '')",
    ),
}
_OF_SERVERS = [sql(__package__, name, **_PARTS) for name in ("events", "conditions", "unwatched")]
_BY_INTERVAL = sql(__package__, "by_interval", watched=_WATCHED)
_LIMITS = {"unmeasured_seconds": 300, "slow_checks": 3}
_SLOW_DIGEST = f"SELECT sum(cityHash64(url, state)) FROM ({_SLOW})"
_PROGRESS = """
SELECT destination, sequence, round, held FROM webhook_progress ORDER BY sequence DESC LIMIT 1 BY destination
"""
_DELIVERED = """
SELECT id FROM webhook_deliveries WHERE destination = {destination:String} AND id IN {ids:Array(String)}
"""
_FLEET_WATCH = f"""
SELECT cityHash64('') AS subject, groupArray((topic, told_round, told_state)) AS told, (
    SELECT min(after_round) FROM webhook_watches WHERE choice = '' AND destination = {{destination:String}}
) AS horizon
FROM ({_TOLD})
WHERE destination = {{destination:String}} AND endpoint = cityHash64('') AND startsWith(topic, 'unreachable')
"""


class Told(NamedTuple):
    """Holds what a destination last heard on one topic, such as whether an endpoint is down.

    `round` is the start of the round of checks that the message was about.
    """

    round: datetime = _NEVER
    state: str = ""


@dataclass(frozen=True)
class Event:
    """Describes one thing to tell a destination, such as the start of an outage.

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


def slowness(store: Store, now: datetime) -> list[Row]:
    """Say of each endpoint with a limit whether it is slow, if its latest checks agree on that."""
    return store.rows(_SLOW, now=now, **_LIMITS)


def inputs_of_events(store: Store, now: datetime) -> Row:
    """Return a row that changes whenever the store may hold a new event. It is much cheaper to find."""
    [inputs] = store.rows(sql(__package__, "inputs", **_PARTS), now=now)
    return inputs | {"slow": inputs["has_limits"] and store.value(_SLOW_DIGEST, now=now, **_LIMITS)}


def find_due(
    store: Store, choices: Mapping[str, list[str]], now: datetime, preview: int = 0
) -> dict[str, "DueEvents"]:
    """Return the due events of each destination. `choices` gives the servers for each destination's key.

    `preview` is the number of a preview, which adds the watched servers' newest verdicts to the figures.
    """
    reading = _Reading(store, choices, now, preview)
    return {destination: DueEvents(reading, destination) for destination in choices}


class _Reading:
    """Reads the figures once for all destinations."""

    def __init__(self, store: Store, choices: Mapping[str, list[str]], now: datetime, preview: int) -> None:
        self.store, self.now, self.oldest = store, now, now - GIVE_UP_AFTER
        # This is read before the events, so that a round analysed meanwhile is looked at again.
        self.analysed = store.value(sql(__package__, "analysed"), oldest=self.oldest) or _NEVER
        self.progress: dict[str, Row] = {key: {"sequence": 0, "round": _NEVER, "held": {}} for key in choices}
        self.progress |= {row.pop("destination"): row for row in store.rows(_PROGRESS)}
        # Progress that was made while the clock ran ahead would hide every new round.
        rounds = {key: self.progress[key]["round"] for key in choices}
        self.seen = {key: round if round <= now + TOLERANCE else _NEVER for key, round in rounds.items()}
        self.windows = Windows(store, self.oldest)
        self.routes = [key for key, own in choices.items() if all(map(_is_label, own))]
        parameters = _LIMITS | {
            "choices": sorted({choice for own in choices.values() for choice in own}),
            "wanted": [f"{key} {choice}" for key, own in choices.items() for choice in own],
            "destinations": list(self.seen),
            "routes": self.routes,
            "slow_tier": SLOW_TIER_ROUNDS,
            "seen": [int(round.timestamp()) for round in self.seen.values()],
            "now": now,
            "oldest": self.oldest,
            "preview": preview,
        }
        self.of_servers = [row for query in _OF_SERVERS for row in store.rows(query, **parameters)]
        self.by_interval = cache(partial(store.rows, _BY_INTERVAL, **parameters))
        self.reach = cache(lambda day: reach_by_round(store, day, preview))
        self.troubles = cache(partial(store.rows, sql(__package__, "troubles")))


def _is_label(choice: str) -> bool:
    return choice.startswith("@") and "=" in choice


class DueEvents:
    """Lists in `events` the events that should be sent to one destination now, oldest first."""

    def __init__(self, reading: _Reading, destination: str) -> None:
        self._reading, self._destination = reading, destination
        self._store, self._now, self._windows = reading.store, reading.now, reading.windows
        self._progress = reading.progress[destination]
        self._told: dict[tuple[int, str], Told] = {}
        found = sorted([*self._of_servers(), *self._of_the_fleet()], key=lambda e: (e.at, e.event, e.url))
        known = {key: told.state for (key, topic), told in self._told.items() if topic == "tool_change"}
        self.events = self._undelivered(list(filter(None, map(self._as_news, found))))
        # Tools are compared with the list that the receiver knows, so that a held-back change is not lost.
        for event in self.events:
            if event.event == "tool_change":
                event.details["from_hash"] = known[event.subject] or event.details["from_hash"]
                known[event.subject] = event.state

    def note_delivery(self, *events: Event) -> None:
        """Record that the destination has accepted the events."""
        shared = {"destination": self._destination, "delivered_at": self._now.replace(microsecond=0)}
        names = ("id", "subject", "topic", "round", "state")
        rows = [{name: getattr(event, name) for name in names} | shared for event in events]
        self._store.insert("webhook_deliveries", rows)

    def note_progress(self, waiting: Iterable[Event]) -> None:
        """Record that the events of all analysed rounds have been sent, except for those in `waiting`.

        The endpoints of the `waiting` events keep their earlier position, so that those events are found
        again.
        """
        held = map_reduce(waiting, lambda event: event.subject, lambda event: event.seen, min)
        progress, sequence = {"round": self._reading.analysed, "held": dict(held)}, self._progress["sequence"]
        if self._reading.analysed > _NEVER and progress | {"sequence": sequence} != self._progress:
            row = progress | {"sequence": sequence + 1, "destination": self._destination}
            self._store.insert("webhook_progress", [row])

    def _of_servers(self) -> Iterator[Event]:
        for row in map(dict, self._reading.of_servers):
            if row.pop("destination") != self._destination:
                continue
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
        [watch] = self._store.rows(_FLEET_WATCH, now=self._now, destination=self._destination)
        subject, horizon = watch["subject"], watch["horizon"] or _NEVER
        self._told |= {(subject, topic): Told(round, state) for topic, round, state in watch["told"]}
        dealt_with = self._progress["held"].get(subject, self._reading.seen[self._destination])
        seen = max(dealt_with, horizon, self._reading.oldest)

        def event(name: str, round: datetime, details: dict[str, Any], topic: str, state: str) -> Event:
            key = f"{int(round.timestamp())} {details['region']}"
            return Event(name, round, round, key, details, subject, topic, seen, state)

        alarms: dict[datetime, Row] = {}
        for row in map(dict, self._reading.reach(seen.date())):
            round, every = row.pop("round"), row.pop("every")
            if round <= seen or not self._cares_about(every):
                continue
            row["region"] = row["regions"][0]
            # The watched servers may be reachable while the others are not, and the other way round.
            topic = f"unreachable every {every}" if every else "unreachable"
            if row["unreachable"]:
                alarms[round] = row
                if not self._windows.explain(row | {"round": round}):
                    name = "no_witness" if row["cause"] == "no_witness" else "discount"
                    names = self._servers().get(every, [])
                    yield replace(event(name, round, row, topic, "unreachable"), listings=names)
            else:
                details = {name: row[name] for name in ("region", "regions", "servers", "reached")}
                yield event("reachable", round, details, topic, "")
        for row in map(dict, self._reading.troubles(after=seen, horizon=horizon)):
            name, round = row.pop("event"), row.pop("round")
            if not self._cares_about(row.pop("every")):
                continue
            # An alarm stands for its whole round, except for a region whose false passes it does not mention.
            alarm = alarms.get(round)
            if not alarm or (row["cause"] == "false_passes" and row["region"] not in alarm["regions"]):
                yield event(name, round, row | {"unreachable": False}, f"region {row['region']}", str(round))

    def _servers(self) -> dict[int, list[str]]:
        """Return the names of the destination's servers for each interval that they have."""
        rows = self._reading.by_interval()
        return {row["every"]: row["names"] for row in rows if row["destination"] == self._destination}

    def _cares_about(self, every: int) -> bool:
        """Return whether to tell of trouble in that interval's rounds. A route must have a server in them."""
        return self._destination not in self._reading.routes or every in self._servers()

    def _as_news(self, event: Event) -> Event | None:
        """Return the event as it is to be sent, or None if a destination already knows its news.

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
            for (id,) in self._store.stream(_DELIVERED, destination=self._destination, ids=ids)
        }
        return [event for event in unique_everseen(events, lambda event: event.id) if event.id not in known]
