from pathlib import Path

from analytics.site.visit import path_to
from muster_core.records.reasons import FINDINGS, REASONS
from tests.analytics.site import eventful
from tests.analytics.site.published import MARKUP, ODD, ODD_NAME, RECOVERED
from tests.npm import with_packages

PAGES = ["/", "/status/pair", path_to("status", ODD_NAME), "/census", "/methodology"]
EVENTFUL_PAGES = [
    "search?state=down",
    "incidents/2026-03-01T00:13:00Z?provider=p7.test",
    "discounts?page=2",
    "discounts/2026-03-01T00:18:00Z?region=b&page=2",
    "data/",
]
TROUBLED_PAGES = ["", "status/mail?tools=11", "status/bouncing?day=2026-03-01"]
# What sticks out of the screen, or has a scroll bar of its own, with every fold open.
TOO_WIDE = """size => {
    document.documentElement.style.fontSize = size;
    document.querySelectorAll('details').forEach(each => each.open = true);
    const scrolling = [...document.querySelectorAll('main *')].filter(
        each => each.scrollWidth > each.clientWidth && /auto|scroll/.test(getComputedStyle(each).overflowX));
    return scrolling.length + Math.max(0, document.documentElement.scrollWidth - innerWidth);
}"""
SERIOUS = """async () => (await axe.run({preload: false, resultTypes: ['violations']})).violations
    .filter(each => ['serious', 'critical'].includes(each.impact))
    .map(each => `${each.id}: ${each.nodes[0].html}`)"""


def test_the_overview_has_bands_charts_outages_and_discounts(page):
    page.goto("/")
    assert "60 seconds ago" in page.inner_text(".lead")
    assert "79.3%" in page.inner_text("#bands li:first-child")
    assert page.locator("#adoption svg").first.locator(".series").count() == 2
    assert page.locator("#outages li a").all_inner_texts() == ["dead"]
    assert "Ongoing" in page.inner_text("#incidents")
    assert "1 of 12 rounds" in page.inner_text("#discounts")
    page.click("text=Under 95%")
    assert page.inner_text("#found h2") == "3 endpoints"


def test_a_visitor_searches_and_reads_why_a_server_failed(page):
    page.goto("/")
    page.get_by_role("searchbox").fill("RECOV p3")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="recovered").click()
    assert (page.inner_text("h1"), page.inner_text("#state h2")) == (RECOVERED, "Up")
    assert REASONS["connection_refused"].meaning in page.inner_text("#outages")
    assert "120 ms" in page.inner_text("#latency")
    assert page.get_by_alt_text("Status badge").evaluate("image => image.naturalWidth") > 0

    page.goto("/status/dead")
    assert REASONS["redirect"].meaning in page.inner_text("#state")
    assert REASONS["redirect"].fix in page.inner_text("#state")
    assert "ago. In an outage since" in page.inner_text("#state")


def test_unmeasured_time_looks_unlike_downtime(page):
    page.goto("/status/recovered")
    days = page.locator(".strip a")
    assert days.count() == 30
    assert days.locator("title").all_text_contents()[-4:] == [
        "1 Mar: 2 passed, 2 failed, 0 not measured",
        "2 Mar: 3 passed, 0 failed, 1 not measured",
        "3 Mar: no checks planned",
        "4 Mar: 4 passed, 0 failed, 0 not measured",
    ]
    fills = {
        kind: page.locator(f".strip a .{kind}").first.evaluate("part => getComputedStyle(part).fill")
        for kind in ("pass", "fail", "unmeasured", "unplanned")
    }
    assert len(set(fills.values())) == 4 and "hatch" in fills["unmeasured"]


def test_a_page_has_tools_their_changes_findings_and_auth(page):
    page.goto("/status/com.example/steady")
    assert "Finds notes." in page.inner_text("#tools")
    assert "Added: delete_all" in page.inner_text("#changes")
    page.goto("/status/gated")
    assert FINDINGS["oauth_issuer_mismatch"].meaning in page.inner_text("#findings")
    assert "new_code" in page.inner_text("#findings")
    assert all(part in page.inner_text("#protocol") for part in ("Login\nNeeded, with OAuth", "PKCE\nYes"))


def test_a_server_s_markup_stays_text_and_its_links_lead_back_to_it(page):
    page.goto("/search?q=odd.example")
    page.click("#found a")
    assert page.inner_text("h1") == ODD
    page.click(".lead a")
    assert page.inner_text("h1").startswith(f"../{MARKUP}\\u202e\\x01")
    for part in ("#tools", "#protocol", "#checks"):
        assert MARKUP in page.inner_text(part)
    assert page.locator("script, [onerror]").count() == 0


def test_the_policy_stops_a_script_that_got_in(browser, site):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site.base_url}methodology")
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))"
        )
        assert page.evaluate("typeof ran") == "undefined"


def test_the_methodology_is_the_manual_s_page_with_how_to_opt_out(page):
    page.goto("/methodology")
    manual = (Path(__file__).parents[3] / "docs" / "methodology.md").read_text().splitlines()
    headings = [line.lstrip("# ") for line in manual if line.startswith("##")]
    assert page.locator("article > h2, article > h3").all_inner_texts() == headings
    assert "User-agent: MusterProbe\nDisallow: /" in page.inner_text("#opt-out")
    assert page.locator("a[href$='.md']").count() == 0


def test_a_journalist_gets_from_the_overview_to_the_servers_behind_it(page, eventful_site):
    page.goto(front := str(eventful_site.base_url))
    page.click("text=All 8 incidents")
    page.click("text=5 providers on vercel")
    assert page.locator("#affected li a").all_inner_texts() == eventful.ON_VERCEL

    page.goto(front)
    page.click("text=All 53 rounds")
    page.click("text=Next")
    page.locator("#discounts a").last.click()
    assert "55 gave no reply" in page.inner_text("#why")
    assert page.inner_text("#affected h2") == "55 endpoints affected"
    page.locator("#affected td a").first.click()
    assert "Not counted" in page.inner_text(".round:target")

    page.click("nav >> text=Census")
    page.click("#platform >> text=vercel")
    assert sorted(page.locator("#found td a").all_inner_texts()) == eventful.ON_VERCEL


def test_an_analyst_finds_the_latest_day_its_columns_and_its_licence(page, eventful_site):
    page.goto(f"{eventful_site.base_url}data/")
    assert "CC-BY-4.0" in page.inner_text("#licence")
    page.click("text=columns of bands")
    assert "Endpoints in the band" in page.inner_text("#tables")
    with page.expect_download() as download:
        page.get_by_role("link", name="bands.csv").click()
    assert download.value.path().read_text().startswith('"day","band"')


def test_every_page_fits_its_screen_and_has_no_serious_violation(page, eventful_site, troubled_site):
    axe = (
        with_packages(Path(__file__).parent / "axe", "axe") / "node_modules/axe-core/axe.min.js"
    ).read_text()
    paths = PAGES + [f"{eventful_site.base_url}{each}" for each in EVENTFUL_PAGES]
    paths += [f"{troubled_site.base_url}{each}" for each in TROUBLED_PAGES]
    for number, path in enumerate(paths):
        page.emulate_media(color_scheme="dark" if number % 2 else "light")
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(path)
        assert page.locator("h1").count() == 1
        page.evaluate(axe)
        assert page.evaluate(SERIOUS) == [], path
        for width, size in ((1280, "100%"), (320, "100%"), (320, "200%")):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(TOO_WIDE, size) == 0, (path, width, size)
