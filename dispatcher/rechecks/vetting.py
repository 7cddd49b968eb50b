"""Turns a request for a recheck into a job, and so decides what a visitor can make the fleet contact.

Only the request's id and URL are copied into the job. On a published site, a job may reach the operator's
private networks only if the operator has listed the URL, and never gets a stored login. `_listed_job` is the
one place that grants either.
"""

from collections.abc import Sequence

from dispatcher.catalog.endpoints import Endpoint, secret_urls
from dispatcher.catalog.robots import Robots
from dispatcher.catalog.sources.logins import live_access
from dispatcher.rechecks.submissions import SOURCE, live_sources
from muster_core.catalog.access import Login
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import is_masked, mask_url
from muster_core.catalog.robots import robots_origin
from muster_core.catalog.spelling import PUBLIC_SOURCES, Spelling
from muster_core.errors import BadInput
from muster_core.rechecks.opt_outs import FORBIDDEN, objection, opted_out_hosts
from muster_core.rechecks.records import LeftOut, Request
from muster_core.rechecks.rules import HAS_SECRET, checkable
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_CAME_IN_PUBLIC = "SELECT count() FROM submissions WHERE public_only AND url = {url:String}"


def job_for(request: Request, store: Store, robots: Robots, settings: Settings) -> Job:
    """Return the job for a request, or raise `BadInput` with a message for the person who asked."""
    url = checkable(request.url)
    if request.by_operator and mask_url(url) != url:
        url = Spelling(store).of_url(url)
    # A published site must not reveal that a private endpoint is listed, so it treats the URL as unlisted.
    published = not request.by_operator and (request.published or settings.site_is_published)
    sources = live_sources(store, url, but_private=published)
    if not sources and (mask_url(url) != url or is_masked(url)):
        raise BadInput(HAS_SECRET)
    if why := objection(store, url, listed=bool(sources)):
        raise BadInput(why)

    unread = robots.never_read(robots_origin(url))
    job = Job(
        url=url,
        host=host_of(url),
        kind="recheck",
        recheck=request.id,
        deep=True,
        urgent=True,
        read_robots=unread,
        first_read=unread,
        for_visitor=not request.by_operator,
        public_only=published,
        unlisted=not sources,
    )
    # A URL that is listed only through a visitor's submission gets none of the operator's privileges.
    if sources - {SOURCE}:
        job = _listed_job(job, store, sources, published)
    else:
        job.public_only |= bool(sources and store.value(_CAME_IN_PUBLIC, url=url))
        job.spared = opted_out_hosts(store)
    if robots.forbid(Endpoint(job.url, job.secret_url, job.host, "", "standard")):
        raise BadInput(FORBIDDEN)
    return job


def regions_for(job: Job, store: Store, live: Sequence[str]) -> Sequence[str]:
    """Return the live regions that may run the job, given any regions that the operator restricted it to."""
    access = None if job.unlisted else live_access(store).get(job.url)
    return [region for region in live if region in access.regions] if access and access.regions else live


def left_out_of(job: Job, store: Store) -> list[LeftOut]:
    """Return what the operator's scheduled checks of the job's URL use, and the job lacks."""
    access = None if job.unlisted or job.login else live_access(store).get(job.url)
    login = access.login if access else Login()
    used: dict[LeftOut, object] = {
        "login": login.has_credentials,
        "headers": login.headers and not login.has_credentials,
        "health check": login.tool,
    }
    return [name for name, is_used in used.items() if is_used]


def is_shareable(job: Job, endpoints: Sequence[Endpoint]) -> bool:
    """Say whether a job may go to a region that someone other than the operator runs.

    The job must be for a public endpoint, and must hold no secret URL, login or list of opted-out domains.
    """
    has_secrets = job.secret_url or job.login not in (None, Login()) or job.spared
    return not has_secrets and any(one.url == job.url and one.shareable for one in endpoints)


def _listed_job(job: Job, store: Store, sources: set[str], published: bool) -> Job:
    """Add the operator's privileges to a requested check of a URL that the operator has listed.

    The job gets the URL with its secrets unmasked, and may reach the allowed private networks. It gets the
    stored login unless the request came through a `published` site. A site that is not published answers only
    on the operator's own machine.
    """
    job.secret_url, job.public_only = secret_urls(store, job.url).get(job.url), False
    if not published:
        access = live_access(store).get(job.url)
        job.login = access.login if access else None
    elif job.secret_url and sources.isdisjoint(PUBLIC_SOURCES):
        raise BadInput(
            "That URL holds a key of the operator's, so visitors cannot have it checked. Ask the "
            "person who runs this site to check it."
        )
    return job
