"""Finds a result, and takes out of it what this site may not show."""

from flask import abort

from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.visit import site
from muster_core.rechecks import results
from muster_core.rechecks.opt_outs import objection
from muster_core.rechecks.records import KEPT, PICKUP, Recheck, time_of

_UNKNOWN = f"There is no such result. Results expire after {KEPT.days} days."


def find(id: str) -> Recheck:
    """A request that the dispatcher may still take is `waiting`."""
    data, now = site().cache.current(), site().clock()
    if not (asked_at := time_of(id)):
        abort(404, _UNKNOWN)
    recheck = results.load(data.store, id, now)
    if recheck and recheck.same_as:
        recheck = results.load(data.store, recheck.same_as, now)
    if not recheck:
        if abs(now - asked_at) < 1.5 * PICKUP:
            return Recheck(id=id, asked_at=asked_at, state="waiting")
        if abs(now - asked_at) < 20 * PICKUP:
            abort(503, "No fleet took the request, which says nothing about the server. Is one running?")
        abort(404, _UNKNOWN)
    if recheck.url and objection(data.store, recheck.url, listed=recheck.listed):
        abort(404, _UNKNOWN)
    if recheck.listed and recheck.url not in data.endpoints:
        abort(404, _UNKNOWN)
    _withhold(recheck, data)
    return recheck


def newer_recheck(data: SiteData, endpoint: EndpointStatus) -> Recheck | None:
    """The one that a status page shows beside the endpoint's state."""
    return results.latest(data.store, endpoint.url, endpoint.checked_at, site().clock())


def _withhold(recheck: Recheck, data: SiteData) -> None:
    for one in recheck.checks:
        if not (one.check and one.explanation):
            continue
        for name in ("detail", "redirect_target", "reply_excerpt"):
            setattr(one.check, name, data.public(getattr(one.check, name)))
        # Of what only the operator's credentials or networks open, no more than a status page shows.
        if one.privileged and site().settings.site_is_published:
            inventory = one.explanation.inventory
            inventory.instructions = inventory.prompts = inventory.resources = None
            for finding in one.explanation.review:
                finding.places = []
