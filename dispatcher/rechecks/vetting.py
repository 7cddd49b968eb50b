"""The one place where a request becomes a job, and so where it is decided what a stranger may reach.

Only `_listed_job` gives a job anything of the operator's: on a published site the allowed networks, and to the
operator alone credentials. A request carries nothing into a job but its id and its URL.
"""

from collections.abc import Sequence

from dispatcher.catalog.endpoints import Endpoint, secret_urls
from dispatcher.catalog.robots import Robots
from dispatcher.catalog.sources.logins import live_access
from dispatcher.rechecks.submissions import SOURCE, live_sources
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import is_masked, mask_url
from muster_core.catalog.robots import robots_origin
from muster_core.catalog.spelling import PUBLIC_SOURCES, Spelling
from muster_core.errors import BadInput
from muster_core.rechecks.opt_outs import FORBIDDEN, objection
from muster_core.rechecks.records import Request
from muster_core.rechecks.rules import HAS_SECRET, checkable
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store


def job_for(request: Request, store: Store, robots: Robots, settings: Settings) -> Job:
    """Raises `BadInput`, with the words for whoever asked."""
    url = checkable(request.url)
    if request.by_operator and mask_url(url) != url:
        url = Spelling(store).of_url(url)
    # A published site must not show that a private endpoint is listed, so it is anyone's URL there.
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
    # A URL that only a visitor has put in the catalog is still a stranger's.
    if sources - {SOURCE}:
        job = _listed_job(job, store, sources)
    if robots.forbid(Endpoint(job.url, job.secret_url, job.host, "", "standard")):
        raise BadInput(FORBIDDEN)
    return job


def regions_for(job: Job, store: Store, live: Sequence[str]) -> Sequence[str]:
    access = None if job.unlisted else live_access(store).get(job.url)
    return [region for region in live if region in access.regions] if access and access.regions else live


def _listed_job(job: Job, store: Store, sources: set[str]) -> Job:
    job.secret_url, job.public_only = secret_urls(store, job.url).get(job.url), False
    if not job.for_visitor:
        access = live_access(store).get(job.url)
        job.login = access.login if access else None
    elif job.secret_url and sources.isdisjoint(PUBLIC_SOURCES):
        raise BadInput("That URL holds a key of the operator's, who alone can ask for it: muster recheck")
    return job
