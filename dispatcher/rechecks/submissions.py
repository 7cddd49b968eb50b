"""Stores the URLs that visitors submit for regular checks, and lets the operator accept or reject them."""

from datetime import datetime
from typing import Literal

import msgspec

from dispatcher.catalog.sources import sync
from dispatcher.catalog.sources.source import Entry, Source
from muster_core.catalog.endpoint import host_of
from muster_core.errors import BadInput
from muster_core.rechecks import results
from muster_core.rechecks.opt_outs import objection
from muster_core.rechecks.records import SUBMISSION_NEWS, Recheck, Request, State
from muster_core.rechecks.rules import listing_name
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

SOURCE = "submissions"
PER_HOST = 10
PER_DAY = 200
NAME_IS_TAKEN = "That name belongs to another listing. Choose a different name."
_EARLIER = {
    "waiting": "That URL has been submitted before, and still waits for the operator of this site.",
    "rejected": "That URL has been submitted before, and was turned down. To have that reconsidered, write "
    "to the people who run this site.",
    "accepted": "That URL has been submitted before, and was later taken off the list. To have it listed "
    "again, write to the people who run this site.",
}


class Submission(msgspec.Struct, kw_only=True):
    """Holds a URL that a visitor has proposed for regular checks, as a row of the table `submissions`."""

    url: str
    host: str
    name: str
    state: Literal["waiting", "accepted", "rejected", "removed"] = "waiting"
    """The state `removed` is never stored. It follows from the catalog."""
    outcome: str
    warnings: list[str] = []
    public_only: bool
    submitted_at: datetime


def every_submission(store: Store) -> list[Submission]:
    return [Submission(**row) for row in store.rows(sql(__package__, "submissions"), source=SOURCE)]


def live_sources(store: Store, url: str, *, but_private: bool = False) -> set[str]:
    """Return the names of the sources, such as files and registries, that currently list the URL.

    With `but_private`, the result is empty for a URL that the operator keeps private.
    """
    if but_private and store.value("SELECT count() FROM private_urls WHERE url = {url:String}", url=url):
        return set()
    return {source for (source,) in store.stream(sql(__package__, "live_sources"), url=url)}


def submit(store: Store, request: Request, settings: Settings, now: datetime) -> Recheck:
    """Submit the URL of a visitor's recent recheck, and return the answer to show to the visitor.

    Raises `BadInput` with a message for the visitor if the submission is refused.
    """
    if settings.submissions == "off":
        raise BadInput(
            "This site takes no submissions. To suggest a server, write to the people who run the site."
        )
    if not (checked := results.load(store, request.submits, now)):
        raise BadInput(
            "That check was not found, and may have expired. Check the URL again, and then submit it."
        )
    if why := checked.obstacle_to_submitting(now):
        raise BadInput(why)
    url = checked.url
    if live_sources(store, url, but_private=request.published or settings.site_is_published):
        raise BadInput("That URL is listed already, so there is no need to submit it.")
    submission = Submission(
        url=url,
        host=host_of(url),
        name=listing_name(request.name),
        outcome=checked.outcome,
        warnings=checked.warnings,
        public_only=request.published or settings.site_is_published,
        submitted_at=now,
    )
    _require_room(store, submission)
    state: State
    if settings.submissions == "accept":
        accept(store, submission, now)
        state = "accepted"
    else:
        _require_listable(store, submission)
        store.insert("submissions", [submission])
        state = "submitted"
    return Recheck(id=request.id, asked_at=now, state=state, url=url, message=SUBMISSION_NEWS[state])


def accept(store: Store, submission: Submission, now: datetime) -> None:
    """Add a submitted URL to the catalog."""
    _require_listable(store, submission)
    # The kind "pipe" only adds listings, so earlier submissions stay listed.
    source = Source(SOURCE, "pipe", entries=[Entry(submission.url, submission.name)])
    sync.add(store, sync.compare(store, source), now)
    store.insert("submissions", [msgspec.structs.replace(submission, state="accepted")])
    results.tell_submitter(store, submission.url, "accepted")


def reject(store: Store, submission: Submission) -> None:
    if submission.state == "accepted":
        raise BadInput(
            "That submission has already been accepted, so it cannot be rejected. To stop checking "
            "the server, run `muster targets remove URL`."
        )
    store.insert("submissions", [msgspec.structs.replace(submission, state="rejected")])
    results.tell_submitter(store, submission.url, "rejected")


def _require_room(store: Store, submission: Submission) -> None:
    """Raise `BadInput` if the URL was submitted before, or if the host's or the day's limit is reached."""
    (counts,) = store.rows(sql(__package__, "submission_counts"), url=submission.url, host=submission.host)
    if counts["earlier_state"]:
        raise BadInput(_EARLIER[counts["earlier_state"]])
    if counts["on_host"] >= PER_HOST:
        raise BadInput(
            f"{PER_HOST} URLs of that host have been submitted, which is the limit. To add more, write "
            "to the people who run this site."
        )
    if counts["today"] >= PER_DAY:
        raise BadInput("This site has reached its daily limit of submissions. Try again tomorrow.")


def _require_listable(store: Store, submission: Submission) -> None:
    """Raise `BadInput` if a submitted URL has opted out of checks, or if its name is taken.

    Both can change while the submission waits for the operator.
    """
    url, name = submission.url, submission.name
    if why := objection(store, url, listed=False):
        raise BadInput(why)
    if name and store.value(sql(__package__, "name_is_taken"), url=url, name=name):
        raise BadInput(NAME_IS_TAKEN)
