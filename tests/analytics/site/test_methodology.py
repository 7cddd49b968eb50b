"""The methodology page keeps the anchors that lead to it, speaks to the public, and has a true example."""

import re
from importlib.resources import files

from analytics.build.analyze import analyze
from analytics.site.methodology import method
from analytics.site.wording import percent, uptime
from tests.analytics.history import ERROR, TIMEOUT, UP, at, check, table, tried, url, write

GIVEN_OUT = {"opt-out", "what-the-probe-sends", "verdicts", "discounts", "outages-and-incidents", "census"}
"""Links to these anchors exist outside the site, so they must stay even if no template uses them."""


def test_each_anchor_that_is_linked_to_is_on_the_page(site):
    templates = "".join(each.read_text() for each in (files("analytics.site") / "templates").iterdir())
    from_templates = set(re.findall(r"pages\.methodology['\"]\) *}}#([\w-]+)", templates))
    from_templates |= set(re.findall(r"pages\.methodology['\"], *_anchor=['\"]([\w-]+)", templates))
    page = site.get("/methodology").text
    from_the_page = set(re.findall(r'href="#([\w-]+)"', page))
    assert from_templates and from_the_page
    assert (from_templates | from_the_page | GIVEN_OUT) - set(re.findall(r' id="([\w-]+)"', page)) == set()


def test_the_page_names_no_setting_flag_or_command_and_says_where_the_exact_rules_are():
    assert re.findall(r"MUSTER_\w+|--[a-z]+|\bmuster [a-z]+", method()) == []
    assert "<code>docs/reference/rules.md</code>" in method()


def test_the_analysis_gives_the_figures_of_the_worked_example(store):
    """The example's rounds are played a minute apart, so that only one day has to be analysed."""
    rounds = [at(0, minute) for minute in range(1440)]
    weather, others = url(0), [url(provider) for provider in range(1, 18)]
    retried, erring, cut_off = (100, 200, 300), range(400, 404), range(500, 506)

    def see(endpoint, number):
        if number in cut_off:
            return TIMEOUT
        return ERROR if endpoint == weather and number in erring else UP

    checks = {(c.url, c.round, c.attempt): c for c in tried([weather, *others], rounds, see, "abc")}
    for round in (rounds[number] for number in retried):
        checks[weather, round, 1] = check(weather, round, region="a", **TIMEOUT)
        checks[weather, round, 2] = check(weather, round, region="b", attempt=2, **UP)
    write(store, list(checks.values()), tries=3)
    analyze(store)

    query = "SELECT planned, passed, failed, uptime, coverage, band FROM uptime_30d WHERE url = {url:String}"
    ((planned, passed, failed, share, coverage, band),) = table(store, query, url=weather)
    page, at_once = " ".join(method().split()), passed - len(retried)
    assert re.findall(r">([\d,]+)</td>", page) == [
        f"{count:,}" for count in (at_once, len(retried), failed, planned - passed - failed)
    ]
    assert f"{passed:,} ÷ {passed + failed:,} = {uptime(share)}" in page
    assert f"{passed + failed:,} ÷ {planned:,} = {percent(coverage)}" in page
    assert f"{at_once:,} ÷ {planned:,} = {percent(at_once / planned)}" in page
    assert band == "95-99.9"
    assert table(store, "SELECT url FROM outages") == [(weather,)]
