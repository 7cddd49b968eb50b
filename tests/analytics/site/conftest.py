import uuid
from contextlib import ExitStack

import httpx
import pytest

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.site.service import serving
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.site import eventful
from tests.analytics.site.published import NOW, fill
from tests.databases import scratch_store


@pytest.fixture(scope="package")
def published(clickhouse):
    with scratch_store(f"{clickhouse.write}_{uuid.uuid4().hex}") as store:
        fill(store)
        yield store


@pytest.fixture(scope="package")
def eventful_day(clickhouse, tmp_path_factory):
    """Its store's URL, and its export."""
    with scratch_store(f"{clickhouse.write}_{uuid.uuid4().hex}") as store:
        export = tmp_path_factory.mktemp("export")
        eventful.fill(store, export)
        yield store.url, export


@pytest.fixture
def eventful_site(open_site, eventful_day):
    store_url, export = eventful_day
    return open_site(store_url, eventful.NOW, export_dir=str(export))


@pytest.fixture
def open_site(published, tmp_path):
    """Serves a store on a loopback port, and gives a client for it. Keywords are settings."""
    with ExitStack() as stack:

        def start(store_url=published.url, now=NOW, **settings):
            settings = Settings(home=tmp_path, site_port=0, **settings)
            cache = SiteCache(stack.enter_context(Store(store_url)))
            address = stack.enter_context(serving(create_app(settings, cache, lambda: now), settings))
            return stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=60))

        yield start


@pytest.fixture
def site(open_site):
    return open_site()
