"""Keeps the access tokens of the operator's sign-ins fresh. Only the leading dispatcher refreshes them.

Many authorization servers replace a refresh token when it is used, and end the login if the old one is used
again. A refresh therefore has three steps:

1. The sign-in is marked as `refreshing` in the store. Another dispatcher that takes over sees the mark, and
   knows that the stored refresh token may be spent. While the store is away, nothing is refreshed.
2. The token URL is asked.
3. The answer is written to this machine's disk and then to the store, which removes the mark. If the store is
   away, the answer waits on the disk, also across a restart.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dispatcher.catalog.sources import sign_ins
from muster_core.catalog.access import Token
from muster_core.catalog.sign_ins import Grant, Refresh, SignIn, login_command
from muster_core.errors import StoreAway, StoreRefused
from muster_core.records.jobs import CheckSummary, Job
from muster_core.runtime.files import write_whole
from muster_core.store.changes import Polled
from muster_core.store.client import Store

RETRY_SECONDS = (5, 60)
"""The shortest and the longest wait before a failed refresh is tried again."""
OWN_MARK_SECONDS = 60
"""After this long, a refresh that this machine began and never finished is made again."""
OTHERS_MARK_SECONDS = 600
"""After this long, a refresh that another machine began and never finished ends the sign-in."""
REFUSAL_SECONDS = 300
"""While a server refuses even new tokens, its token is refreshed once in this time."""
MOST_EARLY_REFRESHES = 3
"""A server that accepts and refuses tokens by turns causes this many refreshes in `REFUSAL_SECONDS`."""
READ_SECONDS = 2
"""The stored sign-ins are read again after this long."""

_UNSTATED_SECONDS = 3600
_LONGEST_SECONDS = 86_400
_SHARE_OF_LIFETIME = 0.75
_UNLISTED_SECONDS = 60
_AT_ONCE = 8
# How far each kind of write raises the revision. An answer outranks what was written for want of one.
_MARK, _NO_ANSWER, _ANSWER = 1, 2, 3

log = logging.getLogger(__name__)


@dataclass
class _Notes:
    """What this dispatcher remembers about one sign-in, beside what is stored."""

    refused: str = field(default="", repr=False)
    """The access token that the server refused last."""
    distrusted: bool = False
    """Whether a refusal has caused a refresh, and the server has accepted no token since."""
    early_refreshes: list[float] = field(default_factory=list)
    retry_at: float = 0
    mark: tuple[int, float] = (0, 0)
    """The revision of the last unfinished refresh that was found in the store, and when it was found."""
    unlisted_since: float = 0

    def has_had_its_chance(self, now: float) -> bool:
        """Return whether a refusal of the token counts against the server."""
        recent = sum(now - at < REFUSAL_SECONDS for at in self.early_refreshes)
        return self.distrusted or recent >= MOST_EARLY_REFRESHES


class Refresher:
    """Refreshes the sign-ins, and puts their access tokens in jobs.

    `step` does the slow work, and runs on a thread of its own. `attach` and `note` do no I/O, so the main
    loop may call them. `ask` sends a grant's refresh token to its token URL, and is given the current time.
    """

    def __init__(
        self, store: Store, home: Path, ask: Callable[[Grant, float], Refresh], leading: Callable[[], bool]
    ) -> None:
        self._store, self._ask, self._leading = store, ask, leading
        self._stored = Polled(store, lambda: sign_ins.stored(store))
        self._folder = home / "sign-ins"
        self._lock = threading.Lock()
        self._known: dict[str, SignIn] = {}
        self._names: dict[str, list[str]] = {}
        self._notes: dict[tuple[str, int], _Notes] = {}
        self._unsaved: dict[str, SignIn] = {}
        self._running: dict[str, Future[None]] = {}
        self._pool = ThreadPoolExecutor(_AT_ONCE, "Refreshing a sign-in")
        self._read_at = self._named_at = 0.0
        self._stepped = False

    @property
    def settled(self) -> bool:
        """Whether this dispatcher has looked at the sign-ins as the leader, and no refresh is under way."""
        return self._stepped and all(future.done() for future in [*self._running.values()])

    @property
    def has_none(self) -> bool:
        """Whether this dispatcher has looked at the sign-ins as the leader, and found none."""
        return self._stepped and not self._known

    def attach(self, jobs: Iterable[Job], now: float) -> None:
        """Give an access token to each job whose login is a sign-in, if there is a token worth sending."""
        for job in jobs:
            if job.login and job.login.signed_in and (one := self._known.get(job.url)):
                grant, notes = one.grant, self._notes_of(one)
                last_chance = notes.has_had_its_chance(now)
                refused = grant.access_token == notes.refused and not last_chance
                if one.state != "ended" and now < grant.ends_at and not refused:
                    job.token = Token(
                        value=grant.access_token, client="", ends_at=grant.ends_at, last_chance=last_chance
                    )

    def note(self, jobs: Iterable[Job], results: Iterable[CheckSummary | None]) -> None:
        """Learn from a worker's report whether the servers accepted their tokens."""
        for job, seen in zip(jobs, results, strict=True):
            one = self._known.get(job.url)
            if seen and one and job.token and job.token.value == one.grant.access_token:
                notes = self._notes_of(one)
                if seen.reason in ("token_refused", "credentials_refused"):
                    notes.refused = job.token.value
                elif seen.outcome == "up" or seen.reason == "health_call_failed":
                    notes.refused, notes.distrusted = "", False

    def problems(self, now: float) -> list[str]:
        """Return a sentence for `muster status` about each endpoint that is checked without its sign-in."""
        said = []
        for url, one in [*self._known.items()]:
            names = self._names.get(url, [])
            if one.state == "ended":
                said.append(
                    f"The sign-in to {(names or [url])[0]} has ended, because {one.problem}. The server is "
                    f"checked without it until you run `{login_command(url, names)}`."
                )
            elif (one.problem or one.state == "refreshing" or url in self._unsaved) and (
                now >= one.grant.ends_at
            ):
                said.append(
                    f"The sign-in to {(names or [url])[0]} could not be refreshed, because "
                    f"{one.problem or 'the last refresh has not finished'}. The server is checked without it "
                    "while Muster keeps trying."
                )
        return said

    def step(self, now: float) -> None:
        """Store any answers that are waiting. In the leader, also start the refreshes that are due."""
        finished = [self._running.pop(url) for url, future in [*self._running.items()] if future.done()]
        leading = self._leading()
        # The dispatcher's other chores already log an outage of ClickHouse.
        with suppress(StoreAway):
            if abs(now - self._read_at) >= READ_SECONDS or (leading and not self._stepped):
                self._read_at = now
                self._save_waiting()
                self._read(now, leading)
        for url, one in [*self._known.items()] if leading else ():
            if url in self._names and url not in self._running and self._is_due(one, now):
                self._notes_of(one).retry_at = now + RETRY_SECONDS[0]
                self._running[url] = self._pool.submit(self._refresh, one, now)
        self._stepped = leading
        for future in finished:
            future.result()

    def finish(self) -> None:
        """Wait for the refreshes that are under way, so that their answers are kept."""
        wait([*self._running.values()])
        with suppress(StoreAway, StoreRefused):
            self._save_waiting()

    def _notes_of(self, one: SignIn) -> _Notes:
        return self._notes.setdefault((one.url, one.signed_in_at), _Notes())

    def _read(self, now: float, leading: bool) -> None:
        """Load the stored sign-ins, and forget those whose endpoints have left the catalog."""
        found = self._stored() if leading else {}
        if found.keys() != self._names.keys() or abs(now - self._named_at) >= _UNLISTED_SECONDS:
            self._names, self._named_at = sign_ins.listings(self._store) if found else {}, now
        with self._lock:
            self._known = {
                url: max(one, self._known.get(url, one), key=lambda each: each.version)
                for url, one in found.items()
            }
        for url, one in found.items():
            if self._known[url].version > one.version:
                sign_ins.save(
                    self._store, self._known[url]
                )  # The store may have been restored from a backup.
            # The wait lets a server move from one list to another.
            notes = self._notes_of(one)
            notes.unlisted_since = 0 if url in self._names else notes.unlisted_since or now
            if 0 < notes.unlisted_since <= now - _UNLISTED_SECONDS:
                sign_ins.forget(self._store, [url])

    def _is_due(self, one: SignIn, now: float) -> bool:
        grant, notes = one.grant, self._notes_of(one)
        if one.state == "ended" or now < notes.retry_at or one.url in self._unsaved:
            return False
        if one.state == "refreshing":
            if notes.mark[0] != one.revision:
                notes.mark = one.revision, now
            return now - notes.mark[1] >= (OWN_MARK_SECONDS if self._is_own(one) else OTHERS_MARK_SECONDS)
        if grant.access_token == notes.refused and (
            not notes.has_had_its_chance(now) or now - grant.issued_at >= REFUSAL_SECONDS
        ):
            return True
        if not grant.refresh_token:
            return now >= grant.ends_at
        lifetime = _UNSTATED_SECONDS if grant.lifetime is None else min(grant.lifetime, _LONGEST_SECONDS)
        return bool(one.problem) or now >= grant.issued_at + _SHARE_OF_LIFETIME * lifetime

    def _refresh(self, one: SignIn, now: float) -> None:
        """Refresh a sign-in or end it, unless the store is away or has a later version of it."""
        with suppress(StoreAway):
            if sign_ins.stored(self._store).get(one.url) != one:
                return
            if not one.grant.refresh_token:
                why = "its access token no longer works, and the server gave no refresh token"
                self._conclude(one, Refresh(one.grant, why, ended=True), now)
            elif one.state == "refreshing" and not self._is_own(one):
                why = "another dispatcher stopped in the middle of a refresh"
                self._keep(_revised(one, _NO_ANSWER - _MARK, state="ended", problem=why, since=int(now)))
            elif self._mark(one):
                self._conclude(one, self._ask(one.grant, now), now)

    def _mark(self, one: SignIn) -> bool:
        """Record in the store that a refresh begins, and return whether this dispatcher may make it."""
        mark = _revised(one, _MARK, state="refreshing")
        self._write_file(mark)
        with suppress(StoreAway):
            sign_ins.save(self._store, mark)
            # A dispatcher that takes over after this moment finds the mark.
            if self._leading():
                return True
        self._keep(_revised(one, _NO_ANSWER, state="active"))
        return False

    def _conclude(self, one: SignIn, result: Refresh, now: float) -> None:
        """Keep the result of a refresh, and arrange another try if it failed."""
        grant, notes = result.grant, self._notes_of(one)
        was_refused = one.grant.access_token == notes.refused
        since = int(now) if result.ended or not one.problem else one.since
        if result.ended:
            log.warning("The sign-in to %s has ended, because %s.", one.url, result.problem)
        elif result.problem:
            notes.retry_at = now + min(max((now - since) / 2, RETRY_SECONDS[0]), RETRY_SECONDS[1])
            if was_refused and not notes.distrusted:
                grant = replace(grant, lifetime=0)
            if not one.problem:
                log.warning("The sign-in to %s is not refreshed yet, because %s.", one.url, result.problem)
        elif was_refused:
            notes.early_refreshes = [*notes.early_refreshes, now][-MOST_EARLY_REFRESHES:]
            notes.distrusted = True
        state = "ended" if result.ended else "active"
        self._keep(_revised(one, _ANSWER, grant=grant, state=state, problem=result.problem, since=since))

    def _keep(self, one: SignIn) -> None:
        """Write a new revision to the disk and to the store, and only then give its token to checks."""
        self._write_file(one)
        self._unsaved[one.url] = one
        try:
            self._save(one)
        finally:
            with self._lock:
                if one.url in self._known and self._known[one.url].version < one.version:
                    self._known[one.url] = one

    def _save_waiting(self) -> None:
        """Send the store the revisions that it has missed, including those from before a restart."""
        on_disk = filter(None, map(_read_file, self._folder.glob("*.json")))
        for one in [*on_disk, *self._unsaved.values()]:
            if one.url in self._running and not self._running[one.url].done():
                continue
            if one.state != "refreshing":
                self._save(one)
            elif sign_ins.stored(self._store).get(one.url) != one:
                self._remove_file(one)

    def _save(self, one: SignIn) -> None:
        sign_ins.save(self._store, one)
        if self._unsaved.get(one.url) == one:
            self._unsaved.pop(one.url, None)
        self._remove_file(one)

    def _is_own(self, mark: SignIn) -> bool:
        """Return whether this machine began a refresh, so that no other machine can hold its answer."""
        return _read_file(self._path(mark)) == mark

    def _write_file(self, one: SignIn) -> None:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            write_whole(self._path(one), msgspec.json.encode(one))
        except OSError as error:
            log.warning("Cannot keep a spare copy of a sign-in (%s). Check MUSTER_HOME's free space.", error)

    def _remove_file(self, one: SignIn) -> None:
        if _read_file(self._path(one)) == one:
            self._path(one).unlink(missing_ok=True)

    def _path(self, one: SignIn) -> Path:
        return self._folder / f"{hashlib.sha256(one.url.encode()).hexdigest()[:32]}.json"


def _revised(one: SignIn, steps: int, **changes: object) -> SignIn:
    return replace(one, revision=one.revision + steps, **changes)


def _read_file(path: Path) -> SignIn | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=SignIn)
    return None
