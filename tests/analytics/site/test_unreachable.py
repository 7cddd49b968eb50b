from analytics.build.analyze import analyze
from tests.analytics.history import REFUSED, UP, at, listing, tried, url, write


def test_the_home_page_says_so_for_as_long_as_no_server_can_be_reached(store, open_site):
    urls, warning = [url(n) for n in range(6)], "None of the 6 servers can be reached"
    store.insert("listing_spans", [listing(u, u) for u in urls])
    for minute, seen in ((0, REFUSED), (30, UP)):
        write(store, list(tried(urls, [at(0, minute)], lambda *_, seen=seen: seen)), tries=3)
        analyze(store)
        home = open_site(store.url, at(0, minute + 1)).get("/")
        assert (home.status_code, warning in home.text) == (200, seen is REFUSED)
