"""Finds the result of a requested check, and removes what this site may not show."""

import msgspec
from flask import abort

from analytics.privacy.logins import REPLY_FIELDS, without_reply
from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.rechecks.telling import difference
from analytics.site.visit import current_data, site
from muster_core.catalog.endpoint import host_of
from muster_core.rechecks import results
from muster_core.rechecks.opt_outs import objection
from muster_core.rechecks.records import KEPT, LOGIN_LEFT_OUT, PICKUP, SUBMISSION_NEWS, Recheck, time_of

_UNKNOWN = f"There is no such result. Results expire after {KEPT.days} days."


def find(id: str) -> Recheck:
    """Return the result with that id, or answer 404 if it is unknown, expired or hidden.

    A new request that the dispatcher has not taken yet has the state `waiting`. If it is never taken, the
    answer is 503.
    """
    data, now = current_data(), site().clock()
    if not (asked_at := time_of(id)):
        abort(404, _UNKNOWN)
    recheck = results.load(data.unfiltered, id, now)
    if recheck and recheck.same_as:
        recheck = results.load(data.unfiltered, recheck.same_as, now)
    if not recheck:
        if abs(now - asked_at) < 1.5 * PICKUP:
            return Recheck(id=id, asked_at=asked_at, state="waiting")
        if abs(now - asked_at) < 20 * PICKUP:
            abort(
                503,
                "The check did not start. That is our fault and says nothing about the server. Try later.",
            )
        abort(404, _UNKNOWN)
    if recheck.url and objection(data.store, recheck.url, listed=recheck.listed):
        abort(404, _UNKNOWN)
    if recheck.listed and recheck.url not in data.endpoints:
        abort(404, _UNKNOWN)
    endpoint = listed_endpoint(recheck)
    if recheck.state in SUBMISSION_NEWS:
        # The operator can list or remove the URL by other means than deciding on the submission.
        if endpoint or recheck.state == "accepted":
            recheck.state = "accepted" if endpoint else "removed"
        recheck.message = SUBMISSION_NEWS[recheck.state]
    elif endpoint and recheck.state == "done":
        recheck.message = difference(recheck, endpoint)
    return _publishable(recheck, data)


def listed_endpoint(recheck: Recheck) -> EndpointStatus | None:
    """Return the endpoint at a result's URL, if this site shows it and still measures it."""
    endpoint = current_data().endpoints.get(recheck.url)
    return endpoint if endpoint and not endpoint.retired_at else None


def newer_recheck(data: SiteData, endpoint: EndpointStatus) -> Recheck | None:
    """Return the latest requested check that is newer than the endpoint's state, for its status page."""
    return results.latest(data.store, endpoint.url, endpoint.checked_at, site().clock())


def _publishable(recheck: Recheck, data: SiteData) -> Recheck:
    """Return a check's result without the names of private or opted-out servers.

    A public site also leaves out what a server replied to a check that used the operator's login.
    """
    rule = data.rule.knowing(host_of(recheck.url))
    for one in recheck.checks:
        if not (one.check and one.explanation):
            continue
        if one.privileged and data.is_published:
            one.explanation = without_reply(one.check, one.explanation)
            if one.note == LOGIN_LEFT_OUT.cause:
                one.explanation.diagnosis = LOGIN_LEFT_OUT
        for name in REPLY_FIELDS:
            setattr(one.check, name, rule.public(getattr(one.check, name)))
    return msgspec.convert(rule.clean(msgspec.to_builtins(recheck)), Recheck)
