import shutil
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import sync_playwright

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.site.service import serving
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.site import eventful, troubled
from tests.analytics.site.published import NOW, fill
from tests.databases import as_reader, scratch_store


@pytest.fixture(scope="package")
def published(clickhouse):
    with scratch_store(f"{clickhouse.write}_published") as store:
        fill(store)
        yield store


@pytest.fixture(scope="package")
def eventful_day(clickhouse, tmp_path_factory):
    """Its store's URL, and its export."""
    with scratch_store(f"{clickhouse.write}_eventful") as store:
        export = tmp_path_factory.mktemp("export")
        eventful.fill(store, export)
        yield store.url, export


@pytest.fixture
def eventful_site(open_site, eventful_day):
    store_url, export = eventful_day
    return open_site(store_url, eventful.NOW, export_dir=str(export))


@pytest.fixture(scope="package")
def troubled_days(clickhouse):
    with scratch_store(f"{clickhouse.write}_troubled") as store:
        troubled.fill(store)
        yield store


@pytest.fixture
def troubled_site(open_site, troubled_days):
    return open_site(troubled_days.url, troubled.NOW)


@pytest.fixture
def open_site(clickhouse, published, tmp_path):
    """Serves a store on a loopback port, and gives a client for it. Keywords are settings.

    The site reads as the read-only user, so the store must be one of `tests.databases.READABLE`.
    """
    with ExitStack() as stack:

        def start(store_url=published.url, now=NOW, **settings):
            settings = Settings(home=tmp_path, site_port=0, **settings)
            cache = SiteCache(stack.enter_context(Store(as_reader(clickhouse, store_url))))
            address = stack.enter_context(serving(create_app(settings, cache, lambda: now), settings))
            return stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=60))

        yield start


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "These tests need chromium on the PATH. `make test` installs it."
    # It resolves no name, so that its own background traffic goes nowhere.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[offline, "--no-proxy-server"])


@pytest.fixture
def page(browser, site):
    """No page may log an error, break its own content security policy or load from elsewhere."""
    address, complaints, loaded = str(site.base_url), [], []
    with browser.new_context(base_url=address) as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: loaded.append(request.url))
        yield page
    assert complaints == []
    assert all(url.startswith("http://127.0.0.1:") for url in loaded)
