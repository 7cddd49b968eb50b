"""The one place where a request becomes a job, and so where it is decided what a stranger may reach.

Only `_listed_job` gives a job anything of the operator's: credentials, or on a published site the allowed
networks. A request carries nothing into a job but its id and its URL.
"""

from dispatcher.catalog.endpoints import Endpoint, secret_urls
from dispatcher.catalog.robots import Robots
from dispatcher.rechecks.submissions import SOURCE, live_sources
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import is_masked, mask_url
from muster_core.catalog.robots import robots_origin
from muster_core.catalog.spelling import Spelling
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
    sources = live_sources(store, url)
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
        public_only=not request.by_operator and (request.published or settings.site_is_published),
        unlisted=not sources,
    )
    # A URL that only a visitor has put in the catalog is still a stranger's.
    if sources - {SOURCE}:
        job = _listed_job(job, store)
    if robots.forbid(Endpoint(job.url, job.secret_url, job.host, "", "standard")):
        raise BadInput(FORBIDDEN)
    return job


def _listed_job(job: Job, store: Store) -> Job:
    """An endpoint with a public page is checked as the rounds check it."""
    job.secret_url, job.public_only = secret_urls(store, job.url).get(job.url), False
    return job
