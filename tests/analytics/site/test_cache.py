import weakref

from analytics.build.analyze import analyze
from analytics.site.cache import SiteCache
from analytics.site.directory import directory
from muster_core.store.client import Store
from tests.analytics.history import at, check, url, write


def test_a_request_that_was_overtaken_puts_back_no_older_figures(store, monkeypatch):
    def add_a_day(day):
        write(store, [check(url(0), at(day))])
        analyze(store)

    with Store(store.url) as reader:
        cache = SiteCache(reader)
        cache.current()
        add_a_day(0)
        newer = []

        def ask_and_be_overtaken():
            monkeypatch.undo()
            version = cache._version()
            add_a_day(1)
            newer.append(cache.current())
            return version

        monkeypatch.setattr(cache, "_version", ask_and_be_overtaken)
        assert cache.current() is newer[0] is cache.current()
        assert newer[0].day == at(1).date()


def test_an_old_version_is_freed_with_what_was_derived_from_it(published):
    with Store(published.url) as reader:
        cache = SiteCache(reader)
        assert directory(cache.current()) is directory(cache.current())
        old = weakref.ref(cache.last)
        cache.last.version = 0
        cache.current()
        assert old() is None
